#ifndef CULENS_STANDIN_EXPORTS_H
#define CULENS_STANDIN_EXPORTS_H

/* The driver's functions, which are the first rows of the API tables. */
extern int (*const exports[])(void);

#endif
