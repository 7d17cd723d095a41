/* The sums, one element of the output at a time, in double and with no memory of their own. */
#include "standin/cudnn/state.h"

enum role job_output(const struct job *job)
{
	return job->operation == BACKWARD_DATA ? X : job->operation == BACKWARD_FILTER ? W : Y;
}

cudnnStatus_t job_check(const struct job *job)
{
	const struct cudnn_tensor *x = &job->operands[X].shape, *w = &job->operands[W].shape,
				  *y = &job->operands[Y].shape;
	int sizes[CUDNN_DIM_MAX];

	RETURN_IF_FAILED(convolution_output(&job->convolution, x, w, sizes));
	REJECT_IF(y->rank != x->rank || w->type != x->type || y->type != x->type);
	for (int i = 0; i < y->rank; i++)
		REJECT_IF(y->sizes[i] != sizes[i]);
	FAIL_IF(x->rank != 4, CUDNN_STATUS_NOT_SUPPORTED);
	return CUDNN_STATUS_SUCCESS;
}

size_t job_workspace(const struct job *job, int algorithm)
{
	size_t input = tensor_bytes(&job->operands[X].shape);

	return algorithm * (algorithm < 2 ? (size_t)KIB : ROUND_UP(input, 4 * KIB));
}

/* A dimension of size 1 is broadcast. */
static size_t index_of(const struct cudnn_tensor *shape, const int64_t *at)
{
	size_t index = 0;

	for (int i = 0; i < shape->rank; i++)
		index += shape->sizes[i] > 1 ? at[i] * shape->strides[i] : 0;
	return index;
}

static double get(const struct job *job, enum role role, const int64_t *at)
{
	const struct operand *operand = &job->operands[role];

	return element_get(operand->shape.type, operand->data, index_of(&operand->shape, at));
}

/* Where along an axis of X a tap of the filter lies, for position 0 of Y. */
static int64_t tap_offset(const struct job *job, int axis, int64_t tap)
{
	if (job->convolution.mode == CUDNN_CONVOLUTION)
		tap = job->operands[W].shape.sizes[axis + 2] - 1 - tap;
	return tap * job->convolution.dilations[axis] - job->convolution.pads[axis];
}

/* The element of X that meets this one of W to go into that one of Y; 0 in the padding. */
static double x_between(const struct job *job, const int64_t *w, const int64_t *y)
{
	const int64_t *filter = job->operands[W].shape.sizes;
	int64_t group = w[0] * job->convolution.groups / filter[0];
	int64_t x[CUDNN_DIM_MAX] = {y[0], group * filter[1] + w[1]};

	for (int axis = 0; axis < 2; axis++) {
		x[axis + 2] = y[axis + 2] * job->convolution.strides[axis] +
			      tap_offset(job, axis, w[axis + 2]);
		if (x[axis + 2] < 0 || x[axis + 2] >= job->operands[X].shape.sizes[axis + 2])
			return 0;
	}
	return get(job, X, x);
}

/* The element of Y that these of X and W go into; 0 if there is none. */
static double y_between(const struct job *job, const int64_t *x, const int64_t *w)
{
	int64_t y[CUDNN_DIM_MAX] = {x[0], w[0]};

	for (int axis = 0; axis < 2; axis++) {
		int64_t distance = x[axis + 2] - tap_offset(job, axis, w[axis + 2]);

		y[axis + 2] = distance / job->convolution.strides[axis];
		if (distance < 0 || distance % job->convolution.strides[axis] ||
		    y[axis + 2] >= job->operands[Y].shape.sizes[axis + 2])
			return 0;
	}
	return get(job, Y, y);
}

static double forward(const struct job *job, const int64_t *y)
{
	const int64_t *sizes = job->operands[W].shape.sizes;
	int64_t w[CUDNN_DIM_MAX] = {y[1]};
	double sum = 0;

	for (w[1] = 0; w[1] < sizes[1]; w[1]++)
		for (w[2] = 0; w[2] < sizes[2]; w[2]++)
			for (w[3] = 0; w[3] < sizes[3]; w[3]++)
				sum += x_between(job, w, y) * get(job, W, w);
	return sum;
}

static double backward_data(const struct job *job, const int64_t *x)
{
	const int64_t *sizes = job->operands[W].shape.sizes;
	int64_t filters = sizes[0] / job->convolution.groups, first = x[1] / sizes[1] * filters;
	int64_t w[CUDNN_DIM_MAX] = {0, x[1] % sizes[1]};
	double sum = 0;

	for (w[0] = first; w[0] < first + filters; w[0]++)
		for (w[2] = 0; w[2] < sizes[2]; w[2]++)
			for (w[3] = 0; w[3] < sizes[3]; w[3]++)
				sum += y_between(job, x, w) * get(job, W, w);
	return sum;
}

static double backward_filter(const struct job *job, const int64_t *w)
{
	const int64_t *sizes = job->operands[Y].shape.sizes;
	int64_t y[CUDNN_DIM_MAX] = {0, w[0]};
	double sum = 0;

	for (y[0] = 0; y[0] < sizes[0]; y[0]++)
		for (y[2] = 0; y[2] < sizes[2]; y[2]++)
			for (y[3] = 0; y[3] < sizes[3]; y[3]++)
				sum += x_between(job, w, y) * get(job, Y, y);
	return sum;
}

static double result_at(const struct job *job, const int64_t *at)
{
	switch (job->operation) {
	case FORWARD:
		return forward(job, at);
	case BACKWARD_DATA:
		return backward_data(job, at);
	case BACKWARD_FILTER:
		return backward_filter(job, at);
	case ADD:
		return get(job, X, at);
	default:
		return 1;
	}
}

/* False after the last element. */
static bool advance(const struct cudnn_tensor *shape, int64_t *at)
{
	for (int i = shape->rank - 1; i >= 0; i--) {
		if (++at[i] < shape->sizes[i])
			return true;
		at[i] = 0;
	}
	return false;
}

void job_compute(const struct job *job)
{
	const struct operand *output = &job->operands[job_output(job)];
	enum role addend = job->operands[Z].data ? Z : job_output(job);
	int64_t at[CUDNN_DIM_MAX] = {0};

	do {
		double value = job->alpha * result_at(job, at);

		/* With beta 0 the old value is not read, so it may be a NaN. */
		if (job->beta != 0)
			value += job->beta * get(job, addend, at);
		if (job->operands[BIAS].data)
			value += get(job, BIAS, at);
		element_set(output->shape.type, (void *)output->data, index_of(&output->shape, at),
			    job->relu && value < 0 ? 0 : value);
	} while (advance(&output->shape, at));
}
