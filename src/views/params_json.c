#include "base/json.h"
#include "params/advice/advice.h"
#include "params/layout_json.h"
#include "views/params_report.h"

#define BYTES_AT_ONCE (64 * KIB)

static void write_members(struct text *out, struct speller *speller, const struct signature *kernel,
			  void (*write)(struct text *, const struct signature *))
{
	struct signature complete = speller_complete(speller, kernel);
	struct limit limit = limit_of(kernel);

	write(out, &complete);
	advice_json(out, &complete, &limit);
}

void params_kernel_json(struct text *out, const struct signature *kernel)
{
	struct speller speller = {0};

	json_open(out, NULL, '{');
	write_members(out, &speller, kernel, layout_json_write);
	text_char(out, '}');
	speller_free(&speller);
}

/* Each element is on a line of its own. */
static int write_list(struct text *out, const struct params_report *report, bool of_types)
{
	const char *opening = "\n{";
	int rc = 0;

	json_open(out, of_types ? "types" : "kernels", '[');
	for (size_t i = 0; rc == 0 && i < report->shown; i++) {
		const struct signature *kernel = report->ranking->list.items[i].kernel;

		if ((kernel->form == FORM_TYPE) != of_types)
			continue;
		text_add(out, opening);
		opening = ",\n{";
		write_members(out, report->speller, kernel,
			      of_types ? layout_json_write_type : layout_json_write);
		text_char(out, '}');
		if (out->length >= BYTES_AT_ONCE)
			rc = report->sink.write(report->sink.context, out);
	}
	text_char(out, ']');
	return rc;
}

int params_report_json(const struct params_report *report)
{
	struct text out = {0};
	int rc;

	text_add(&out, "{\"schema\":1");
	rc = write_list(&out, report, false);
	if (rc == 0)
		rc = write_list(&out, report, true);
	json_number(&out, "over", report->ranking->kernels_over);
	text_add(&out, "}\n");
	if (rc == 0)
		rc = report->sink.write(report->sink.context, &out);
	text_free(&out);
	return rc;
}
