/* File names, as debug information has them. */
#ifndef CULENS_SYMBOLS_PATH_H
#define CULENS_SYMBOLS_PATH_H

/* The caller frees each result. */
char *path_folder(const char *path);

/* `name` as seen from `folder`, which may be NULL. Without "/./" and "//". */
char *path_join(const char *folder, const char *name);

#endif
