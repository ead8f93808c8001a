/* Stands in for dlopen() in a static binary, which must not load another glibc's modules. */
#include <stddef.h>

void *hb_refuse_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");

void *hb_refuse_dlopen(const char *path, int flags)
{
	(void)path;
	(void)flags;
	return NULL;
}
