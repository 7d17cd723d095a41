/* The kinds of value that options take, each with the type of its target. */
#ifndef CULENS_CLI_SETTERS_H
#define CULENS_CLI_SETTERS_H

#include "cli/options.h"

option_setter set_true;	   /* bool */
option_setter set_false;   /* bool */
option_setter set_boolean; /* bool, from 1, 0, yes, off and the like */
option_setter set_path;	   /* const char * */
option_setter set_command; /* const char * */
option_setter set_count;   /* uint64_t */
option_setter set_size;	   /* uint64_t bytes, from 500M, 2GiB */
option_setter set_time;	   /* uint64_t nanoseconds, from 1.5, 20ms */
option_setter set_level;   /* enum level */

#define MAX_SIZE_HELP "keep the newest calls within this much disk (1G); or none"
option_setter set_max_size; /* Bytes too; 0 from "none" */

/* These add to what is there. */
option_setter add_ids;	      /* struct ids */
option_setter add_expression; /* struct filter */

#endif
