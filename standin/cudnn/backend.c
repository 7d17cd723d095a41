/*
 * The backend API, for graphs of one convolution. A descriptor copies what it needs from those
 * that it is given, so they may be destroyed at once.
 */
#include <stdlib.h>
#include <string.h>

#include "standin/cudnn/state.h"

#define MAX_POINTERS 8
#define ENGINES 4
#define FALLBACK_ENGINES 1

#define KIND(name) CUDNN_BACKEND_##name##_DESCRIPTOR

struct graph {
	struct job job;
	int64_t ids[Y + 1];
	int engine;
};

struct descriptor {
	cudnnBackendDescriptorType_t kind;
	bool finalized;
	uint8_t counts[64]; /* How many values each row of `attributes` has been given. */
	cudnnHandle_t handle;
	union {
		struct {
			struct cudnn_tensor shape;
			int64_t id, alignment;
		} tensor;
		struct {
			struct cudnn_convolution settings;
			int64_t rank, pads_after[CUDNN_DIM_MAX];
		} convolution;
		struct {
			int64_t ids[MAX_POINTERS];
			void *pointers[MAX_POINTERS], *workspace;
		} pack;
		/* Of an operation, and of all that is made from one. */
		struct {
			struct graph graph;
			cudnnBackendHeurMode_t mode;
		};
	};
};

enum form {
	VALUES,	    /* Copied to `place`, an offset in the descriptor. */
	SCALAR,	    /* A float or a double, kept as a double at `place`. */
	OPERAND,    /* A tensor, in the role `place`. */
	SETTINGS,   /* A convolution. */
	GRAPH_FROM, /* A descriptor of the kind `place`; for an operation graph, any operation. */
};

struct attribute {
	cudnnBackendDescriptorType_t kind;
	cudnnBackendAttributeName_t name;
	cudnnBackendAttributeType_t type;
	enum form form;
	size_t place, size, limit;
	bool optional;
};

#define FIELD(field) offsetof(struct descriptor, field)
#define ARRAY(kind, name, type, field, size, limit, optional)                                      \
	{                                                                                          \
		KIND(kind), CUDNN_ATTR_##kind##_##name, CUDNN_TYPE_##type, VALUES, FIELD(field),   \
			size, limit, optional                                                      \
	}
#define ONE(kind, name, type, field, size) ARRAY(kind, name, type, field, size, 1, false)
#define DIMENSIONS(kind, name, field) ARRAY(kind, name, INT64, field, 8, CUDNN_DIM_MAX, false)
#define PART(kind, name, form, place)                                                              \
	{                                                                                          \
		KIND(kind), CUDNN_ATTR_##name, CUDNN_TYPE_BACKEND_DESCRIPTOR, form, place, 0, 1,   \
			false                                                                      \
	}
#define FACTOR(kind, name, field)                                                                  \
	{                                                                                          \
		KIND(kind), CUDNN_ATTR_##name, CUDNN_TYPE_DOUBLE, SCALAR, FIELD(field), 0, 1, true \
	}
#define OPERATION(kind, name, x, w, y)                                                             \
	FACTOR(OPERATION_CONVOLUTION_##kind, OPERATION_CONVOLUTION_##name##_ALPHA,                 \
	       graph.job.alpha),                                                                   \
		FACTOR(OPERATION_CONVOLUTION_##kind, OPERATION_CONVOLUTION_##name##_BETA,          \
		       graph.job.beta),                                                            \
		PART(OPERATION_CONVOLUTION_##kind, OPERATION_CONVOLUTION_##name##_CONV_DESC,       \
		     SETTINGS, 0),                                                                 \
		PART(OPERATION_CONVOLUTION_##kind, OPERATION_CONVOLUTION_##name##_##x, OPERAND,    \
		     X),                                                                           \
		PART(OPERATION_CONVOLUTION_##kind, OPERATION_CONVOLUTION_##name##_##w, OPERAND,    \
		     W),                                                                           \
		PART(OPERATION_CONVOLUTION_##kind, OPERATION_CONVOLUTION_##name##_##y, OPERAND, Y)

static const struct attribute attributes[] = {
	ONE(TENSOR, DATA_TYPE, DATA_TYPE, tensor.shape.type, 4),
	ONE(TENSOR, UNIQUE_ID, INT64, tensor.id, 8),
	ONE(TENSOR, BYTE_ALIGNMENT, INT64, tensor.alignment, 8),
	DIMENSIONS(TENSOR, DIMENSIONS, tensor.shape.sizes),
	DIMENSIONS(TENSOR, STRIDES, tensor.shape.strides),
	ONE(CONVOLUTION, COMP_TYPE, DATA_TYPE, convolution.settings.type, 4),
	ONE(CONVOLUTION, CONV_MODE, CONVOLUTION_MODE, convolution.settings.mode, 4),
	ONE(CONVOLUTION, SPATIAL_DIMS, INT64, convolution.rank, 8),
	DIMENSIONS(CONVOLUTION, DILATIONS, convolution.settings.dilations),
	DIMENSIONS(CONVOLUTION, FILTER_STRIDES, convolution.settings.strides),
	DIMENSIONS(CONVOLUTION, PRE_PADDINGS, convolution.settings.pads),
	DIMENSIONS(CONVOLUTION, POST_PADDINGS, convolution.pads_after),
	OPERATION(FORWARD, FORWARD, X, W, Y),
	OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY),
	OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
	ARRAY(OPERATIONGRAPH, HANDLE, HANDLE, handle, 8, 1, true),
	PART(OPERATIONGRAPH, OPERATIONGRAPH_OPS, GRAPH_FROM, KIND(OPERATION_CONVOLUTION_FORWARD)),
	ONE(ENGINEHEUR, MODE, HEUR_MODE, mode, 4),
	PART(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, GRAPH_FROM, KIND(OPERATIONGRAPH)),
	ARRAY(EXECUTION_PLAN, HANDLE, HANDLE, handle, 8, 1, true),
	PART(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, GRAPH_FROM, KIND(ENGINECFG)),
	ARRAY(VARIANT_PACK, UNIQUE_IDS, INT64, pack.ids, 8, MAX_POINTERS, false),
	ARRAY(VARIANT_PACK, DATA_POINTERS, VOID_PTR, pack.pointers, 8, MAX_POINTERS, false),
	ARRAY(VARIANT_PACK, WORKSPACE, VOID_PTR, pack.workspace, 8, 1, true),
};
_Static_assert(ARRAY_SIZE(attributes) <= sizeof(((struct descriptor *)0)->counts), "too many");

static const struct attribute *attribute_find(const struct descriptor *self,
					      cudnnBackendAttributeName_t name)
{
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		if (attributes[i].kind == self->kind && attributes[i].name == name)
			return &attributes[i];
	return NULL;
}

static int count_of(const struct descriptor *self, cudnnBackendAttributeName_t name)
{
	return self->counts[attribute_find(self, name) - attributes];
}

static bool is_operation(cudnnBackendDescriptorType_t kind)
{
	return kind >= KIND(OPERATION_CONVOLUTION_FORWARD) &&
	       kind <= KIND(OPERATION_CONVOLUTION_BACKWARD_DATA);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
					   cudnnBackendDescriptor_t *descriptor)
{
	struct descriptor *made;

	ENTER(NULL, ARGUMENT("descriptorType", "cudnnBackendDescriptorType_t", "%d"), type);
	RETURN_IF_FAILED(descriptor_create(descriptor, sizeof(*made)));
	made = *descriptor;
	made->kind = type;
	if (is_operation(type))
		made->graph.job.alpha = 1;
	if (type == KIND(OPERATION_CONVOLUTION_BACKWARD_DATA))
		made->graph.job.operation = BACKWARD_DATA;
	else if (type == KIND(OPERATION_CONVOLUTION_BACKWARD_FILTER))
		made->graph.job.operation = BACKWARD_FILTER;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
	ENTER(NULL, ADDRESS("descriptor", "host"), descriptor);
	free(descriptor);
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t take_part(struct descriptor *self, const struct attribute *attribute,
			       const struct descriptor *part)
{
	REJECT_IF(!part);
	FAIL_IF(!part->finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
	if (attribute->form == OPERAND) {
		REJECT_IF(part->kind != KIND(TENSOR));
		self->graph.job.operands[attribute->place].shape = part->tensor.shape;
		self->graph.ids[attribute->place] = part->tensor.id;
	} else if (attribute->form == SETTINGS) {
		REJECT_IF(part->kind != KIND(CONVOLUTION));
		self->graph.job.convolution = part->convolution.settings;
	} else {
		REJECT_IF(is_operation(attribute->place) ? !is_operation(part->kind)
							 : part->kind != attribute->place);
		self->graph = part->graph;
	}
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
				       cudnnBackendAttributeName_t name,
				       cudnnBackendAttributeType_t type, int64_t count,
				       const void *values)
{
	struct descriptor *self = descriptor;
	const struct attribute *attribute;

	ENTER(NULL, INT("attributeName") INT("attributeType"), name, type);
	REJECT_IF(!self || self->finalized || !values || count < 1);
	attribute = attribute_find(self, name);
	FAIL_IF(!attribute || (size_t)count > attribute->limit, CUDNN_STATUS_NOT_SUPPORTED);
	REJECT_IF(type != attribute->type &&
		  !(attribute->form == SCALAR && type == CUDNN_TYPE_FLOAT));
	if (attribute->form == VALUES)
		memcpy((char *)self + attribute->place, values, count * attribute->size);
	else if (attribute->form == SCALAR)
		*(double *)((char *)self + attribute->place) =
			type == CUDNN_TYPE_FLOAT ? *(const float *)values : *(const double *)values;
	else
		RETURN_IF_FAILED(take_part(self, attribute, *(void *const *)values));
	self->counts[attribute - attributes] = count;
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalize_tensor(struct descriptor *self)
{
	struct cudnn_tensor *shape = &self->tensor.shape;

	shape->rank = count_of(self, CUDNN_ATTR_TENSOR_DIMENSIONS);
	FAIL_IF(shape->type > CUDNN_DATA_HALF, CUDNN_STATUS_NOT_SUPPORTED);
	for (int i = 0; i < shape->rank; i++)
		REJECT_IF(shape->sizes[i] <= 0 || shape->strides[i] <= 0);
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalize_convolution(struct descriptor *self)
{
	struct cudnn_convolution *settings = &self->convolution.settings;

	FAIL_IF(self->convolution.rank != 2, CUDNN_STATUS_NOT_SUPPORTED);
	settings->rank = 2;
	settings->groups = 1;
	for (int i = 0; i < settings->rank; i++) {
		REJECT_IF(settings->pads[i] < 0 || settings->strides[i] <= 0 ||
			  settings->dilations[i] <= 0);
		FAIL_IF(settings->pads[i] != self->convolution.pads_after[i],
			CUDNN_STATUS_NOT_SUPPORTED);
	}
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalize(struct descriptor *self)
{
	switch (self->kind) {
	case KIND(TENSOR):
		return finalize_tensor(self);
	case KIND(CONVOLUTION):
		return finalize_convolution(self);
	case KIND(VARIANT_PACK):
		REJECT_IF(count_of(self, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) !=
			  count_of(self, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS));
		return CUDNN_STATUS_SUCCESS;
	case KIND(EXECUTION_PLAN):
		/* The heuristics also offer engines that turn out not to fit, as cuDNN's do. */
		FAIL_IF(self->graph.engine == ENGINES - 1, CUDNN_STATUS_NOT_SUPPORTED);
		return CUDNN_STATUS_SUCCESS;
	default:
		return job_check(&self->graph.job);
	}
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
	struct descriptor *self = descriptor;

	ENTER(NULL, ADDRESS("descriptor", "host"), descriptor);
	REJECT_IF(!self);
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		REJECT_IF(attributes[i].kind == self->kind && !attributes[i].optional &&
			  !self->counts[i]);
	RETURN_IF_FAILED(finalize(self));
	self->finalized = true;
	return CUDNN_STATUS_SUCCESS;
}

/* Fills in the caller's own descriptors. With room for none, it counts them. */
static cudnnStatus_t give_configurations(const struct descriptor *self, int64_t room,
					 int64_t *count, struct descriptor **results)
{
	int engines = self->mode == CUDNN_HEUR_MODE_FALLBACK ? FALLBACK_ENGINES : ENGINES;

	*count = room ? LEAST(room, engines) : engines;
	for (int i = 0; i < room && i < engines; i++) {
		REJECT_IF(!results[i] || results[i]->kind != KIND(ENGINECFG));
		results[i]->graph = self->graph;
		results[i]->graph.engine = engines - 1 - i;
		results[i]->finalized = true;
	}
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
				       cudnnBackendAttributeName_t name,
				       cudnnBackendAttributeType_t type, int64_t room,
				       int64_t *count, void *values)
{
	const struct descriptor *self = descriptor;
	const struct attribute *attribute;
	int64_t unwanted;

	ENTER(NULL, INT("attributeName") INT("attributeType"), name, type);
	REJECT_IF(!self || room < 0 || (room && !values));
	FAIL_IF(!self->finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
	count = count ? count : &unwanted;
	if (self->kind == KIND(ENGINEHEUR) && name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
		REJECT_IF(type != CUDNN_TYPE_BACKEND_DESCRIPTOR);
		return give_configurations(self, room, count, values);
	}
	if (self->kind == KIND(EXECUTION_PLAN) &&
	    name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
		REJECT_IF(type != CUDNN_TYPE_INT64 || !room);
		*count = 1;
		*(int64_t *)values = (int64_t)job_workspace(&self->graph.job, self->graph.engine);
		return CUDNN_STATUS_SUCCESS;
	}
	attribute = attribute_find(self, name);
	/* cuDNN does not give a variant pack's pointers back either. */
	FAIL_IF(!attribute || attribute->form != VALUES || self->kind == KIND(VARIANT_PACK),
		CUDNN_STATUS_NOT_SUPPORTED);
	REJECT_IF(type != attribute->type);
	*count = count_of(self, name);
	if (room)
		memcpy(values, (const char *)self + attribute->place,
		       LEAST(room, *count) * attribute->size);
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
				  cudnnBackendDescriptor_t pack)
{
	const struct descriptor *chosen = plan, *given = pack;
	struct job job;

	ENTER(handle, ADDRESS("executionPlan", "host") ADDRESS("variantPack", "host"), plan, pack);
	REJECT_IF(!handle || !chosen || !given);
	REJECT_IF(chosen->kind != KIND(EXECUTION_PLAN) || given->kind != KIND(VARIANT_PACK));
	FAIL_IF(!chosen->finalized || !given->finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
	job = chosen->graph.job;
	job.workspace = given->pack.workspace;
	REJECT_IF(!job.workspace && job_workspace(&job, chosen->graph.engine));
	for (int i = 0; i < count_of(given, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS); i++)
		for (enum role role = X; role <= Y; role++)
			if (given->pack.ids[i] == chosen->graph.ids[role])
				job.operands[role].data = given->pack.pointers[i];
	return job_submit(handle, &job);
}
