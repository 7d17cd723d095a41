/* Carries the recorder's findings on failures. See carry.h. */
#include <stdlib.h>

#include "model/carry/subjects.h"

static void forget_own(struct holdings *holdings)
{
	for (struct incident *incident = holdings->incidents.first; incident;
	     incident = incident->next)
		incident->settled = incident->count;
	for (size_t i = 0; i < holdings->bad_frees.count; i++)
		holdings->bad_frees.items[i]->count = 0;
	for (size_t i = 0; i < holdings->clobbers.count; i++)
		holdings->clobbers.items[i]->count = holdings->clobbers.items[i]->all_overlaps = 0;
}

void read_settled(struct coder *coder)
{
	const struct model *model = coder->model;
	bool is_final = code_number(coder, 0);

	for (size_t i = 0; i < model->processes.count; i++) {
		struct holdings *holdings = (struct holdings *)model->processes.items[i]->holdings;

		forget_own(holdings);
		holdings->earlier.is_final = is_final;
	}
}

void read_verdicts(struct coder *coder)
{
	earlier_clear(&coder->estate->holdings.earlier);
}

static void code_bad_free(struct coder *coder, struct bad_free *bad)
{
	struct site *site = (struct site *)bad->site;

	CODE(coder, bad->cause);
	CODE(coder, bad->count);
	CODE(coder, bad->latest_ns);
	code_actor(coder, &bad->actor);
	code_actor(coder, &bad->first_free);
	code_site(coder, &site);
	CODE(coder, bad->value);
	CODE(coder, bad->offset);
	CODE(coder, bad->bytes);
	bad->site = site;
}

void read_bad_free(struct coder *coder)
{
	struct bad_free bad = {0};

	code_bad_free(coder, &bad);
	if (!bad.site || bad.cause > FREED_NOTHING ||
	    (bad.cause == FREED_TWICE && !bad.first_free.call))
		bad.cause = FREED_NOTHING;
	if (coder_require(coder, bad.actor.call))
		*list_push(&coder->estate->holdings.earlier.bad_frees) =
			memory_copy(&bad, sizeof(bad));
}

static void code_clobber(struct coder *coder, struct clobber *clobber)
{
	uint64_t factor;

	memcpy(&factor, &clobber->factor, sizeof(factor));
	code_actor(coder, &clobber->search);
	code_actor(coder, &clobber->reader);
	CODE(coder, clobber->count);
	CODE(coder, clobber->all_overlaps);
	CODE(coder, clobber->latest_ns);
	CODE(coder, clobber->device);
	CODE(coder, clobber->address);
	CODE(coder, clobber->bytes);
	CODE(coder, clobber->overlap);
	code_name(coder, &clobber->factor_name);
	CODE(coder, factor);
	CODE(coder, clobber->plans);
	CODE(coder, clobber->guarded);
	code_name(coder, &clobber->doubt);
	memcpy(&clobber->factor, &factor, sizeof(factor));
}

void read_clobber(struct coder *coder)
{
	struct clobber clobber = {0};

	code_clobber(coder, &clobber);
	if (coder_require(coder, clobber.search.call && clobber.reader.call &&
					 (clobber.plans || clobber.factor_name)))
		*list_push(&coder->estate->holdings.earlier.clobbers) =
			memory_copy(&clobber, sizeof(clobber));
}

static void code_incident(struct coder *coder, struct incident *incident)
{
	const void *log = incident->log.bytes;
	size_t size = incident->log.length;

	CODE(coder, incident->count);
	CODE(coder, incident->followers);
	CODE(coder, incident->at.tid);
	CODE(coder, incident->at.ns);
	CODE(coder, incident->latest_ns);
	CODE(coder, incident->launches_before);
	CODE(coder, incident->device);
	CODE(coder, incident->injected);
	code_name(coder, &incident->result);
	code_bytes(coder, &log, &size);
	if (coder->is_reading && size && !((const char *)log)[size - 1])
		text_append(&incident->log, log, size);
}

static void code_finding(struct coder *coder, struct earlier_finding *finding)
{
	size_t figures = finding->figures.count;

	code_name(coder, &finding->rule);
	code_name(coder, &finding->severity);
	code_name(coder, &finding->label);
	code_actor(coder, &finding->actor);
	CODE(coder, finding->key);
	CODE(coder, finding->bytes);
	code_incident(coder, &finding->incident);
	code_prose(coder, &finding->before_count);
	CODE(coder, finding->counting);
	code_prose(coder, &finding->after_count);
	code_prose(coder, &finding->advice);
	CODE(coder, figures);
	for (size_t i = 0; i < figures; i++) {
		struct figure figure =
			coder->is_reading ? (struct figure){0} : finding->figures.items[i];

		code_name(coder, &figure.name);
		CODE(coder, figure.value);
		if (!coder_require(coder, figure.name))
			break;
		if (coder->is_reading)
			*list_push(&finding->figures) = figure;
	}
}

void read_finding(struct coder *coder)
{
	struct earlier_finding *finding = memory_zeroed(1, sizeof(*finding));

	*list_push(&coder->estate->holdings.earlier.findings) = finding;
	finding->incident.kind = INCIDENT_EARLIER;
	finding->incident.detail = finding;
	code_finding(coder, finding);
	if (!coder_require(coder, finding->severity && finding->actor.call))
		finding->rule = NULL;
}

/* One that is read is the caller's. */
static const struct kernel *code_kernel(struct coder *coder, const struct kernel *kernel)
{
	const char *symbol = kernel ? kernel->symbol : NULL;
	uint32_t count = kernel && kernel->has_layout ? kernel->param_count : KERNEL_NO_LAYOUT;
	struct record_kernel *definition;

	code_string(coder, &symbol);
	if (!symbol)
		return NULL;
	CODE(coder, count);
	if (!coder_require(coder, count <= KERNEL_MAX_PARAMS || count == KERNEL_NO_LAYOUT))
		return NULL;
	definition = memory_zeroed(1, record_kernel_head(KERNEL_MAX_PARAMS) + strlen(symbol) + 1);
	definition->param_count = count;
	definition->handle = code_number(coder, kernel ? kernel->handle : 0);
	for (uint32_t i = 0; i < record_kernel_params(definition); i++) {
		definition->params[i].offset =
			code_number(coder, kernel ? kernel->params[i].offset : 0);
		definition->params[i].size =
			code_number(coder, kernel ? kernel->params[i].size : 0);
	}
	memcpy((char *)record_kernel_symbol(definition), symbol, strlen(symbol) + 1);
	if (coder->is_reading)
		kernel = kernel_create(symbol, strlen(symbol), definition);
	free(definition);
	return kernel;
}

static void code_mention(struct coder *coder, struct mention *mention)
{
	struct value *params = &mention->params;
	const void *bytes = params->bytes;

	code_name(coder, &mention->role);
	code_name(coder, &mention->label);
	code_actor(coder, &mention->actor);
	CODE(coder, mention->tid);
	code_prose(coder, &mention->detail);
	code_amount(coder, &mention->amount);
	CODE(coder, mention->is_minor);
	params->kernel = code_kernel(coder, params->kernel);
	code_bytes(coder, &bytes, &params->size);
	if (coder->is_reading && bytes)
		params->bytes = memory_copy(bytes, params->size);
}

void read_mention(struct coder *coder)
{
	const struct earlier *earlier = &coder->estate->holdings.earlier;
	struct earlier_finding *finding;
	struct mention *mention;

	if (!earlier->findings.count)
		return;
	finding = earlier->findings.items[earlier->findings.count - 1];
	mention = list_push(&finding->mentions);
	*mention = (struct mention){.params.form = VALUE_PARAMS};
	code_mention(coder, mention);
	if (!coder_require(coder, !mention->label || mention->actor.call))
		finding->rule = NULL;
}

static void write_finding(struct coder *coder, struct earlier_finding *finding)
{
	coder_begin(coder, SUBJECT_FINDING);
	code_finding(coder, finding);
	coder_end(coder);
	for (size_t i = 0; i < finding->mentions.count; i++) {
		coder_begin(coder, SUBJECT_MENTION);
		code_mention(coder, &finding->mentions.items[i]);
		coder_end(coder);
	}
}

void verdicts_write(struct coder *coder, struct earlier_finding *findings, size_t count)
{
	const struct holdings *holdings = &coder->estate->holdings;

	coder_begin(coder, SUBJECT_VERDICTS);
	coder_end(coder);
	for (size_t i = 0; i < holdings->bad_frees.count; i++) {
		coder_begin(coder, SUBJECT_BAD_FREE);
		code_bad_free(coder, holdings->bad_frees.items[i]);
		coder_end(coder);
	}
	for (size_t i = 0; i < holdings->clobbers.count; i++) {
		coder_begin(coder, SUBJECT_CLOBBER);
		code_clobber(coder, holdings->clobbers.items[i]);
		coder_end(coder);
	}
	for (size_t i = 0; i < count; i++)
		write_finding(coder, &findings[i]);
}
