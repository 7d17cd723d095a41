#include "base/json.h"
#include "params/advice.h"
#include "params/layout_json.h"
#include "params/spelling.h"
#include "views/params.h"

void params_kernel_json(struct text *out, const struct signature *kernel)
{
	struct speller speller = {0};
	struct signature complete = speller_complete(&speller, kernel);
	struct limit limit = limit_of(kernel);

	json_open(out, NULL, '{');
	layout_json_write(out, &complete);
	advice_json(out, &complete, &limit);
	text_char(out, '}');
	speller_free(&speller);
}
