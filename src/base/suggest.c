#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"

#define LONGEST 80

/* Insertions, deletions, changes and swaps of neighbours, whatever the letter case. */
static size_t edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[LONGEST + 1][LONGEST + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			size_t best = MOST(i, j);

			if (i && j) {
				best = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) !=
							     tolower((unsigned char)b[j - 1]));
				best = LEAST(best, LEAST(cost[i - 1][j], cost[i][j - 1]) + 1U);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = LEAST(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	size_t length = strlen(candidate), distance;

	if (length > LONGEST || suggestion->length > LONGEST)
		return;
	distance = edits(suggestion->typed, suggestion->length, candidate, length);
	if (suggestion->length >= 3 && !strncmp(candidate, suggestion->typed, suggestion->length))
		distance = LEAST(distance, 2);
	if (distance <= MOST(2, suggestion->length / 4) && distance < suggestion->length &&
	    (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
