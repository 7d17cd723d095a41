#include "checks/kernels.h"

#include "base/escape.h"
#include "base/globs.h"
#include "model/incidents/stale.h"

#define STOCK                                                                                      \
	"at::*\0at_cuda_detail::*\0c10*::*\0pytorch_flash::*\0fmha_cutlass*\0cub::*\0thrust::*\0"  \
	"cutlass*\0cudnn*\0cublas*\0nvjet*\0nccl*\0sm[0-9]*_*\0ampere_*\0turing_*\0volta_*\0"      \
	"triton_[a-z][a-z][a-z]_*\0cupy_*\0"

#define CHECKS_INDICES                                                                             \
	"*[iI]ndexSelect*\0*indexFunc*\0*index_elementwise*\0*indexing_backward*\0*gather*\0"      \
	"*scatter*\0*[eE]mbedding*\0*nll_loss*\0*cross_entropy*\0*[mM]ultinomial*\0*assert*\0"     \
	"*[mM]argin[lL]oss*\0*max_unpool*\0triton_*index*\0"

bool kernel_is_stock(const struct kernel *kernel)
{
	return kernel && globs_match(STOCK, kernel->name);
}

bool kernel_checks_indices(const struct kernel *kernel)
{
	return kernel && globs_match(CHECKS_INDICES, kernel->name);
}

bool stale_pointer_faulted(const struct incident *incident)
{
	const struct stale *stale = incident->detail;

	return stale->at_fault && (stale->at_fault >= incident->count ||
				   !(stale->nested || kernel_is_stock(stale->kernel)));
}

static void describe_field(struct text *out, const struct layout_field *fields, uint32_t count,
			   uint64_t offset)
{
	for (const struct layout_field *field = fields; field < fields + count; field++) {
		if (offset - field->offset >= field->type->size)
			continue;
		if (field->name) {
			text_add(out, out->length ? "." : "");
			escape_string(out, field->name);
		}
		if (field->type->kind == LAYOUT_STRUCT)
			describe_field(out, field->type->fields, field->type->field_count,
				       offset - field->offset);
		return;
	}
}

void describe_parameter(struct text *out, const struct finding *finding,
			const struct kernel *kernel, uint32_t offset)
{
	const struct signature *typed =
		kernel ? layouts_of_launched(&finding->model->layouts, kernel, NULL) : NULL;
	struct text name = {0};
	uint32_t i = 0;

	while (kernel && i < kernel->param_count &&
	       offset - kernel->params[i].offset >= kernel->params[i].size)
		i++;
	if (!kernel || i == kernel->param_count) {
		text_format(out, "byte %u of its parameters", offset);
		return;
	}
	if (typed)
		describe_field(&name, typed->params, typed->param_count, offset);
	if (kernel->params[i].size > 8 && !name.length)
		text_format(out, "byte %u of ", offset - kernel->params[i].offset);
	text_format(out, "parameter %u", i + 1);
	if (name.length)
		text_format(out, " (%s)", text_string(&name));
	text_free(&name);
}
