#include "model/earlier.h"

#include <stdlib.h>

static void free_finding(struct earlier_finding *finding)
{
	for (size_t i = 0; i < finding->mentions.count; i++) {
		struct mention *mention = &finding->mentions.items[i];

		text_free(&mention->detail);
		kernel_destroy((void *)mention->params.kernel);
		free((void *)mention->params.bytes);
	}
	text_free(&finding->incident.log);
	text_free(&finding->before_count);
	text_free(&finding->after_count);
	text_free(&finding->advice);
	free(finding->mentions.items);
	free(finding->figures.items);
	free(finding);
}

void earlier_clear(struct earlier *earlier)
{
	while (earlier->findings.count)
		free_finding(earlier->findings.items[--earlier->findings.count]);
	while (earlier->bad_frees.count)
		free(earlier->bad_frees.items[--earlier->bad_frees.count]);
	while (earlier->clobbers.count)
		free(earlier->clobbers.items[--earlier->clobbers.count]);
	free(earlier->findings.items);
	free(earlier->bad_frees.items);
	free(earlier->clobbers.items);
	*earlier = (struct earlier){.is_final = earlier->is_final};
}
