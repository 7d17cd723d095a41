/* Names that another user has put in a shared folder, to receive what is written to them. */
#ifndef CULENS_BASE_PLANTED_H
#define CULENS_BASE_PLANTED_H

#include "base/error.h"

/*
 * Fails if the path, or a link that it ends in, is in a folder that others can write to and
 * belongs neither to this user, nor to root, nor to the folder's owner. It is the rule of the
 * kernel's fs.protected_regular and its kin, which may be off. A name that is free passes, so it
 * must be created with O_EXCL.
 */
int refuse_planted(const char *path, struct error *err);

#endif
