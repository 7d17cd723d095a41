/*
 * The safe search. cuDNN's heuristic says which algorithms apply and what workspace each needs.
 * They are timed in the largest of those workspaces that is within the limit and can be had. If
 * none can be timed, the heuristic's ranking decides.
 */
#include "include/culens.h"

#include "embed/options.h"
#include "embed/search_api.h"

/* No pass has more than 8 algorithms, and each is ranked for at most two math types. */
#define MAX_RANKED 32
#define ALIGNMENT 256

struct problem {
	enum pass pass;
	void *handle, *a_desc, *b_desc, *conv, *out_desc, *out;
	const void *a, *b, *beta;
	size_t workspace_limit;
};

struct choice {
	int algorithm, math_type;
	size_t workspace_size;
};

struct choices {
	struct choice at[MAX_RANKED];
	int count;
};

struct block {
	void *memory; /* NULL if none is held. */
	size_t size;
};

struct search {
	struct problem problem;
	struct culens_search_options options;
	struct search_api api;
	void *stream;
	int asked_math_type, current_math_type;
	bool is_double, accumulates;
	bool memory_is_short;
	struct choices guesses; /* Within the limit, best first. */
	void *target;		/* Where timing writes: the output, or the scratch. */
	struct block scratch, workspace;
	struct choice winner;
	int method; /* 0 until there is a winner. */
	int status; /* Of the call that ended the search. */
};

/* Keeps the first status: later calls only clean up. */
static int check(struct search *search, int status, int error)
{
	if (!search->status)
		search->status = status;
	return status ? -error : 0;
}

static int check_cudnn(struct search *search, int status)
{
	return check(search, status, EIO);
}

static int check_driver(struct search *search, int status)
{
	return check(search, status, ENODEV);
}

static int first_error(int earlier, int later)
{
	return earlier < 0 ? earlier : later;
}

static int use_math_type(struct search *search, int math_type)
{
	int status = 0;

	if (math_type != search->current_math_type)
		status = search->api.set_math_type(search->problem.conv, math_type);
	if (!status)
		search->current_math_type = math_type;
	return status;
}

/* cuDNN also ranks default math, which allows TF32. The caller's precision is not ours to lower. */
static bool math_type_is_allowed(const struct search *search, int math_type)
{
	return math_type == search->asked_math_type ||
	       (search->asked_math_type != MATH_FMA && math_type != MATH_ALLOW_CONVERSION);
}

static bool is_ranked(const struct performance *ranking, int count, int algorithm, int math_type)
{
	for (int i = 0; i < count; i++)
		if (ranking[i].algorithm == algorithm && ranking[i].math_type == math_type)
			return true;
	return false;
}

/*
 * Keeps the entries that succeeded and fit in `limit`, in order. The size is asked for with the
 * math type in place, because that is what the convolution will check its workspace against.
 */
static int sift(struct search *search, const struct performance *ranking, int count, size_t limit,
		struct choices *kept)
{
	const struct problem *p = &search->problem;

	kept->count = 0;
	count = LEAST(count, MAX_RANKED);
	for (int i = 0; i < count; i++) {
		struct choice choice = {ranking[i].algorithm, ranking[i].math_type, 0};

		if (ranking[i].status)
			continue;
		if (!math_type_is_allowed(search, choice.math_type)) {
			choice.math_type = search->asked_math_type;
			if (is_ranked(ranking, count, choice.algorithm, choice.math_type))
				continue;
		}
		if (!use_math_type(search, choice.math_type) &&
		    !search->api.workspace_size(p->handle, p->a_desc, p->b_desc, p->conv,
						p->out_desc, choice.algorithm,
						&choice.workspace_size) &&
		    choice.workspace_size <= limit)
			kept->at[kept->count++] = choice;
	}
	return check_cudnn(search, use_math_type(search, search->asked_math_type));
}

static int study_problem(struct search *search)
{
	const struct problem *p = &search->problem;
	const struct search_api *api = &search->api;
	int type = 0, unused[3][MAX_DIMENSIONS], count = 0, status;
	struct performance ranking[MAX_RANKED];

	status = api->get_stream(p->handle, &search->stream);
	if (!status)
		status = api->get_math_type(p->conv, &search->asked_math_type);
	search->current_math_type = search->asked_math_type;
	if (!status)
		status = api->describe_output(p->out_desc, MAX_DIMENSIONS, &type, unused[0],
					      unused[1], unused[2]);
	if (!status)
		status = api->guess(p->handle, p->a_desc, p->b_desc, p->conv, p->out_desc,
				    MAX_RANKED, &count, ranking);
	if (status)
		return check_cudnn(search, status);
	search->is_double = type == DATA_DOUBLE;
	search->accumulates =
		search->is_double ? *(const double *)p->beta != 0 : *(const float *)p->beta != 0;
	return sift(search, ranking, count, p->workspace_limit, &search->guesses);
}

/* Finding no room is not an error: the block then stays empty. */
static int block_allocate(struct search *search, struct block *block, size_t size)
{
	const struct culens_search_options *options = &search->options;
	uint64_t address = 0;

	if (options->allocate) {
		block->memory = options->allocate(options->data, size, search->stream);
	} else {
		int status = search->api.allocate(&address, size);

		if (status && status != DRIVER_OUT_OF_MEMORY)
			return check_driver(search, status);
		block->memory = status ? NULL : (void *)address;
	}
	block->size = block->memory ? size : 0;
	search->memory_is_short |= !block->memory;
	return 0;
}

static int block_release(struct search *search, struct block *block)
{
	const struct culens_search_options *options = &search->options;
	int status = 0;

	if (block->memory && options->release)
		options->release(options->data, block->memory, block->size, search->stream);
	else if (block->memory)
		status = search->api.free((uintptr_t)block->memory);
	*block = (struct block){0};
	return check_driver(search, status);
}

/* Leaves the target NULL if there is no room. */
static int find_target(struct search *search)
{
	/* Some kernels need an aligned output, so the scratch is aligned no better than it. */
	size_t size = 0, offset = (uintptr_t)search->problem.out % ALIGNMENT;
	int rc;

	if (!search->accumulates) {
		search->target = search->problem.out;
		return 0;
	}
	rc = check_cudnn(search, search->api.output_size(search->problem.out_desc, &size));
	if (rc == 0)
		rc = block_allocate(search, &search->scratch, offset + size);
	if (search->scratch.memory)
		search->target = (char *)search->scratch.memory + offset;
	return rc;
}

static void forget_guess(struct choices *guesses, struct choice failed)
{
	int kept = 0;

	for (int i = 0; i < guesses->count; i++)
		if (guesses->at[i].algorithm != failed.algorithm ||
		    guesses->at[i].math_type != failed.math_type)
			guesses->at[kept++] = guesses->at[i];
	guesses->count = kept;
}

/* To add to what the timing left is the very bug, to any tool that watches for it. */
static int clear_scratch(struct search *search)
{
	return check_driver(search, search->api.set_bytes((uintptr_t)search->scratch.memory, 0,
							  search->scratch.size, search->stream));
}

/* cuDNN times with beta 0, for which an algorithm may have kernels that the caller will not get. */
static bool works_with_beta(struct search *search, struct choice choice)
{
	static const double double_one = 1;
	static const float float_one = 1;
	const void *alpha = search->is_double ? (const void *)&double_one : &float_one;
	const struct problem *p = &search->problem;
	int status = use_math_type(search, choice.math_type);

	if (!status)
		status = search->api.convolve(p->handle, alpha, p->a_desc, p->a, p->b_desc, p->b,
					      p->conv, choice.algorithm, search->workspace.memory,
					      choice.workspace_size, p->beta, p->out_desc,
					      search->target);
	if (status)
		forget_guess(&search->guesses, choice);
	return !status;
}

/* Times what fits in the workspace that is held. -EAGAIN asks for a try with a smaller one. */
static int time_algorithms(struct search *search)
{
	const struct problem *p = &search->problem;
	struct performance ranking[MAX_RANKED];
	struct choices timed;
	int count = 0, rc;
	int status = search->api.find(p->handle, p->a_desc, p->a, p->b_desc, p->b, p->conv,
				      p->out_desc, search->target, MAX_RANKED, &count, ranking,
				      search->workspace.memory, search->workspace.size);

	if (status_is_bad_parameter(status))
		return check_cudnn(search, status);
	/* cuDNN needs memory too, to load kernels, and does not always say that it ran out. */
	search->memory_is_short |= status_is_no_memory(status);
	rc = sift(search, ranking, status ? 0 : count, search->workspace.size, &timed);
	if (rc < 0 || !timed.count)
		return first_error(rc, -EAGAIN);
	rc = search->accumulates ? clear_scratch(search) : 0;
	for (int i = 0; rc == 0 && i < timed.count && !search->method; i++) {
		if (!search->accumulates || works_with_beta(search, timed.at[i])) {
			search->winner = timed.at[i];
			search->method = CULENS_SEARCH_TIMED;
		}
	}
	return rc;
}

static int time_in_workspace(struct search *search, size_t size)
{
	int rc = size ? block_allocate(search, &search->workspace, size) : 0, cleanup;

	if (rc < 0 || search->workspace.size < size)
		return first_error(rc, -EAGAIN);
	rc = time_algorithms(search);
	/* Nothing may still be running in memory that is given back. */
	cleanup = check_driver(search, search->api.synchronize(search->stream));
	cleanup = first_error(cleanup, block_release(search, &search->workspace));
	return rc == -EAGAIN ? first_error(cleanup, rc) : first_error(rc, cleanup);
}

/* The most that any algorithm needs, of those that need no more than `limit`. */
static size_t largest_need(const struct choices *choices, size_t limit)
{
	size_t largest = 0;

	for (int i = 0; i < choices->count; i++)
		if (choices->at[i].workspace_size <= limit)
			largest = MOST(largest, choices->at[i].workspace_size);
	return largest;
}

static int time_in_shrinking_workspaces(struct search *search)
{
	size_t wanted = largest_need(&search->guesses, SIZE_MAX), size = wanted;
	int rc;

	while ((rc = time_in_workspace(search, size)) == -EAGAIN && size)
		size = largest_need(&search->guesses, size - 1);
	if (search->method && size < wanted)
		search->method = CULENS_SEARCH_TIMED_LOW_MEMORY;
	return rc == -EAGAIN ? 0 : rc;
}

/* May succeed without a winner. */
static int measure(struct search *search)
{
	/* In any other mode, allocating would break a global capture on another stream. */
	int mode = CAPTURE_MODE_RELAXED;
	bool relaxed = !search->api.exchange_capture_mode(&mode);
	int rc = find_target(search);

	if (search->target)
		rc = time_in_shrinking_workspaces(search);
	rc = first_error(rc, block_release(search, &search->scratch));
	if (relaxed)
		search->api.exchange_capture_mode(&mode);
	return rc;
}

/* Where memory is short the caller will find none either, so the least workspace wins there. */
static int guess(struct search *search, int method)
{
	const struct choices *guesses = &search->guesses;

	if (!guesses->count)
		return -ENOTSUP;
	search->winner = guesses->at[0];
	for (int i = 1; method == CULENS_SEARCH_GUESSED_NO_MEMORY && i < guesses->count; i++)
		if (guesses->at[i].workspace_size < search->winner.workspace_size)
			search->winner = guesses->at[i];
	search->method = method;
	return 0;
}

static int choose(struct search *search)
{
	int capture = 0, status, rc = study_problem(search);

	if (rc < 0)
		return rc;
	status = search->api.is_capturing(search->stream, &capture);
	/* The legacy stream gives that error while a stream that it would wait for is captured. */
	if (status == DRIVER_CAPTURE_IMPLICIT || (!status && capture))
		return guess(search, CULENS_SEARCH_GUESSED_CAPTURING);
	if (status)
		return check_driver(search, status);
	rc = measure(search);
	if (rc < 0 || search->method)
		return rc;
	return guess(search, search->memory_is_short ? CULENS_SEARCH_GUESSED_NO_MEMORY
						     : CULENS_SEARCH_GUESSED_FAILED);
}

static int check_arguments(struct search *search, const struct culens_search_options *options)
{
	const struct problem *p = &search->problem;
	int rc = options_copy(&search->options, sizeof(search->options),
			      SIZE_THROUGH(struct culens_search_options, data), options);

	if (!p->handle || !p->a_desc || !p->a || !p->b_desc || !p->b || !p->conv || !p->beta ||
	    !p->out_desc || !p->out || !search->options.allocate != !search->options.release)
		return -EINVAL;
	return rc;
}

static int solve(struct problem problem, const struct culens_search_options *options,
		 struct culens_search_result *result)
{
	struct search search = {.problem = problem};
	struct culens_search_result found = {0};
	int rc;

	if (!result || result->size < SIZE_THROUGH(struct culens_search_result, status) ||
	    result->size > SIZE_PLAUSIBLE)
		return -EINVAL;
	rc = check_arguments(&search, options);
	if (rc == 0)
		rc = search_api_open(&search.api, problem.pass, search.options.cudnn,
				     search.options.driver);
	if (rc == 0) {
		rc = choose(&search);
		rc = first_error(
			rc, check_cudnn(&search, use_math_type(&search, search.asked_math_type)));
	}
	search_api_close(&search.api);

	if (rc == 0) {
		found.workspace_size = search.winner.workspace_size;
		found.algorithm = search.winner.algorithm;
		found.math_type = search.winner.math_type;
		found.method = search.method;
	}
	found.status = search.status;
	found.size = result->size;
	memset(result, 0, found.size);
	memcpy(result, &found, LEAST(found.size, sizeof(found)));
	return rc;
}

int culens_search_forward(struct cudnnContext *handle, struct cudnnTensorStruct *x_desc,
			  const void *x, struct cudnnFilterStruct *w_desc, const void *w,
			  struct cudnnConvolutionStruct *conv_desc, const void *beta,
			  struct cudnnTensorStruct *y_desc, void *y, size_t workspace_limit,
			  const struct culens_search_options *options,
			  struct culens_search_result *result)
{
	return solve((struct problem){PASS_FORWARD, handle, x_desc, w_desc, conv_desc, y_desc, y, x,
				      w, beta, workspace_limit},
		     options, result);
}

int culens_search_backward_data(struct cudnnContext *handle, struct cudnnFilterStruct *w_desc,
				const void *w, struct cudnnTensorStruct *dy_desc, const void *dy,
				struct cudnnConvolutionStruct *conv_desc, const void *beta,
				struct cudnnTensorStruct *dx_desc, void *dx, size_t workspace_limit,
				const struct culens_search_options *options,
				struct culens_search_result *result)
{
	return solve((struct problem){PASS_BACKWARD_DATA, handle, w_desc, dy_desc, conv_desc,
				      dx_desc, dx, w, dy, beta, workspace_limit},
		     options, result);
}

int culens_search_backward_filter(struct cudnnContext *handle, struct cudnnTensorStruct *x_desc,
				  const void *x, struct cudnnTensorStruct *dy_desc, const void *dy,
				  struct cudnnConvolutionStruct *conv_desc, const void *beta,
				  struct cudnnFilterStruct *dw_desc, void *dw,
				  size_t workspace_limit,
				  const struct culens_search_options *options,
				  struct culens_search_result *result)
{
	return solve((struct problem){PASS_BACKWARD_FILTER, handle, x_desc, dy_desc, conv_desc,
				      dw_desc, dw, x, dy, beta, workspace_limit},
		     options, result);
}
