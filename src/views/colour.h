#ifndef CULENS_VIEWS_COLOUR_H
#define CULENS_VIEWS_COLOUR_H

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[1;31m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

#endif
