#include "base/json.h"
#include "params/layout_json.h"
#include "params/spelling.h"
#include "views/params.h"

void params_kernel_json(struct text *out, const struct signature *kernel)
{
	struct speller speller = {0};
	struct signature complete = speller_complete(&speller, kernel);

	json_open(out, NULL, '{');
	layout_json_write(out, &complete);
	text_char(out, '}');
	speller_free(&speller);
}
