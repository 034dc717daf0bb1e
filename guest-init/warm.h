/* Work that a template does once, so that none of its clones has to. */
#ifndef MAYFLY_INIT_WARM_H
#define MAYFLY_INIT_WARM_H

void warm_page_cache(void);

#endif
