/* The directory of images. An image appears there whole or not at all, and never changes. */
#ifndef MAYFLY_IMAGE_STORE_H
#define MAYFLY_IMAGE_STORE_H

#include <limits.h>
#include <stdbool.h>

/* The file in the workspace that draft_publish() makes the image. */
#define DRAFT_FILE "image"

/* The exclusive right to make the image of one name, and a private directory to make it in. */
struct draft {
    char name[NAME_MAX + 1]; /* in its normal form */
    char file[NAME_MAX + 1];
    char workspace_name[NAME_MAX + 1];
    int store;
    int workspace;
};

/* Waits for any other process that is making the same image. Close the draft even on failure. */
int draft_open(struct draft *draft, const char *name);
int draft_publish(struct draft *draft);
void draft_close(struct draft *draft);

/* Gives 1 if there is an image of that name, and 0 if not. */
int store_has(const char *name);
int store_list(bool as_json);
int store_remove(const char *name);

#endif
