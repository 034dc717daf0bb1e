/* The microVM tier: a clone, a boot or a saved snapshot, under mayfly-vmm. */
#include "accel.h"
#include "descriptors.h"
#include "disks.h"
#include "guest.h"
#include "snapshot.h"
#include "template.h"
#include "tier.h"

static int probe(void)
{
    int error = accel_probe_kvm();
    if (!error)
        error_set("hardware virtualization works");
    return error;
}

static int start(const struct mayfly_options *options, struct shape *shape,
                 mayfly_sandbox **sandbox)
{
    shape->accel = options->accel;
    if (options->snapshot)
        return snapshot_start(options->snapshot, shape->accel, options->allow, sandbox);

    const char *image_name = options->image ? options->image : "default";
    SCOPED int image = disk_open_image(image_name);
    if (image < 0)
        return image;
    int error;
    if (!options->cold)
        error = template_clone(shape, image_name, image, sandbox);
    else if (!(error = sandbox_new(shape, sandbox)))
        error = guest_boot(*sandbox, image, false);
    return error ? error : network_start(*sandbox, options->allow);
}

const struct tier tier_microvm = {"microvm", probe, start};
