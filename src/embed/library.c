#include "embed/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

/* Some programs judge their next lookup by dlerror(), so ours must leave none pending. */
static void *quietly(void *found)
{
	if (!found)
		dlerror();
	return found;
}

/* The loader matches a soname whatever path and scope the library was opened with. */
static void *loaded(const char *soname)
{
	return quietly(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD));
}

int library_open_cudnn(struct library *library, void *given)
{
	void *nine = given ? NULL : loaded("libcudnn.so.9");
	void *eight = given ? NULL : loaded("libcudnn.so.8");

	/* One would crash on the other's descriptors, and nothing says whose they are. */
	if (nine && eight) {
		dlclose(nine);
		dlclose(eight);
		return -ENOTUNIQ;
	}
	*library = (struct library){.handle = nine ? nine : eight, .owned = nine || eight};
	if (given)
		library->handle = given;
	return library->handle ? 0 : -ENOENT;
}

int library_open_driver(struct library *library, void *given)
{
	library->handle = given ? given : loaded("libcuda.so.1");
	library->owned = library->handle && !given;
	library->incomplete = false;
	return library->handle ? 0 : -ENOENT;
}

void library_close(struct library *library)
{
	if (library->owned)
		dlclose(library->handle);
	*library = (struct library){0};
}

/* Plain dlsym on a handle is the lookup that a tracer can follow. */
void *library_function(struct library *library, const char *name)
{
	void *function = quietly(dlsym(library->handle, name));

	library->incomplete |= !function;
	return function;
}
