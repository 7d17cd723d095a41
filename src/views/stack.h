/* A stack, for a terminal and as JSON. */
#ifndef CULENS_VIEWS_STACK_H
#define CULENS_VIEWS_STACK_H

#include "base/text.h"
#include "model/path.h"

/* "step (/src/train.c:41)", "step (libengine.so+0x1a2b)" or "libengine.so+0x1a2b" */
void step_text(struct text *out, const struct step *step, bool whole_names);

/* The lead step alone, or else what there is to say. */
void stack_lead_text(struct text *out, const struct stack *stack);

/* A line for each step, innermost first. */
void stack_text_whole(struct text *out, const char *indent, const struct stack *stack,
		      bool whole_names);

/* The user's steps, the first after `label`. Each run of library steps is one line. */
void stack_text_folded(struct text *out, const char *label, const char *call,
		       const struct stack *stack);

/* The member `key`, with every step. */
void stack_json_whole(struct text *out, const char *key, const struct stack *stack);

/* The member `key`, from the lead outwards; and `inner_key`, unless NULL, with those before. */
void stack_json_led(struct text *out, const char *key, const char *inner_key,
		    const struct stack *stack);

#endif
