#include "model/work.h"

#include <stdlib.h>

#include "base/hash.h"

static struct work *own(struct work **work)
{
	struct work *copy;

	if (*work && (*work)->references == 1)
		return *work;
	copy = *work ? memory_copy(*work, sizeof(**work)) : memory_zeroed(1, sizeof(**work));
	copy->references = 0;
	if (copy->operands)
		copy->operands =
			memory_copy(copy->operands, copy->operand_count * sizeof(struct operand));
	work_share(work, copy);
	return copy;
}

void work_share(struct work **work, struct work *other)
{
	if (other)
		other->references++;
	if (*work && !--(*work)->references) {
		free((*work)->operands);
		free(*work);
	}
	*work = other;
}

void work_add_operation(struct work **work, struct label name)
{
	if (own(work)->operation_count < WORK_OPERATIONS)
		(*work)->operations[(*work)->operation_count] = name;
	(*work)->operation_count++;
}

static void add(struct work *work, const struct operand *operand)
{
	for (uint32_t i = 0; i < work->operand_count; i++) {
		struct operand *same = &work->operands[i];

		if (same->uid == operand->uid) {
			same->is_input |= operand->is_input;
			same->is_output |= operand->is_output;
			same->is_added_to |= operand->is_added_to;
			return;
		}
	}
	if (work->operand_count == SETTING_MAX_ELEMENTS)
		return;
	work->operands = memory_check(
		reallocarray(work->operands, work->operand_count + 1, sizeof(*operand)));
	work->operands[work->operand_count++] = *operand;
}

/* The last word, without DESC: ..._FORWARD_X, ..._XDESC, ..._MEAN_DESC. */
static struct label operand_name(const char *attribute)
{
	size_t end = strlen(attribute), start;
	char word[sizeof(struct label)] = "";

	if (end > strlen("DESC") && !strcmp(attribute + end - strlen("DESC"), "DESC"))
		end -= strlen("DESC");
	end -= end && attribute[end - 1] == '_';
	for (start = end; start && attribute[start - 1] != '_';)
		start--;
	memcpy(word, attribute + start, LEAST(end - start, sizeof(word) - 1));
	return label_of_constant(word, 0);
}

void work_add_operand(struct work **work, const char *attribute, const struct shape *shape,
		      int64_t uid)
{
	static const char *const outputs[] = {"y", "dx", "dw", "c"};
	struct operand operand = {operand_name(attribute), *shape, uid, .is_input = true};

	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		operand.is_input &= strcmp(operand.name.bytes, outputs[i]) != 0;
	operand.is_output = !operand.is_input;
	add(own(work), &operand);
}

void work_set_beta(struct work **work, double beta)
{
	own(work)->beta = beta;
}

void work_merge(struct work **work, const struct work *operation, uint64_t identity)
{
	work_add_operation(work, operation->operations[0]);
	(*work)->identity = hash_word((*work)->identity, identity);
	if (operation->beta != 0)
		(*work)->beta = operation->beta;
	for (uint32_t i = 0; i < operation->operand_count; i++) {
		struct operand operand = operation->operands[i];

		operand.is_added_to = operand.is_output && operation->beta != 0;
		add(*work, &operand);
	}
}
