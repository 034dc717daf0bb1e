/* Subcommands that are programs of their own, so that `mayfly run` loads none of their libraries.
 */
#ifndef MAYFLY_CLI_PARTS_H
#define MAYFLY_CLI_PARTS_H

/* Returns 0, or an exit status once the cause has been said. */
int build_default_image_if_missing(void);

#endif
