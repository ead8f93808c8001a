/* Tells from the names that PyTorch, CUDA and ROCm use what each span is. */
#include "convert/read/kineto_import.h"

/* Capitalised names are those of 2021 and before. */
static const struct {
	const char *name;
	struct hb_kineto_class class;
} categories[] = {
	{ "cpu_op", { HB_KINETO_THREAD, HB_SPAN_OP } },
	{ "user_annotation", { HB_KINETO_THREAD, HB_SPAN_OP } },
	{ "Operator", { HB_KINETO_THREAD, HB_SPAN_OP } },
	{ "python_function", { HB_KINETO_THREAD, HB_SPAN_FUNCTION } },
	{ "Runtime", { HB_KINETO_THREAD, HB_SPAN_API } },
	{ "kernel", { HB_KINETO_STREAM, HB_SPAN_COMPUTE } },
	{ "Kernel", { HB_KINETO_STREAM, HB_SPAN_COMPUTE } },
	{ "gpu_memcpy", { HB_KINETO_STREAM, HB_SPAN_COPY } },
	{ "Memcpy", { HB_KINETO_STREAM, HB_SPAN_COPY } },
	{ "gpu_memset", { HB_KINETO_STREAM, HB_SPAN_COPY } },
	{ "Memset", { HB_KINETO_STREAM, HB_SPAN_COPY } },
	{ "gpu_user_annotation", { HB_KINETO_ANNOTATIONS, HB_SPAN_OTHER } },
	{ "cuda_sync", { HB_KINETO_SYNCS, HB_SPAN_OTHER } },
	{ "Trace", { HB_KINETO_PROFILER, HB_SPAN_OTHER } },
};

/* RCCL's kernels have NCCL's names. The last four are MSCCL's, DeepEP's and vLLM's. */
static const char *const collective_marks[] = {
	"ncclKernel",  "ncclDevKernel", "ncclSymDevKernel", "rccl",
	"mscclKernel", "deep_ep::",	"dpsk::ep::",	    "cross_device_reduce_",
};

static bool is_collective(const char *kernel)
{
	for (size_t i = 0; i < HB_COUNT(collective_marks); i++) {
		if (strstr(kernel, collective_marks[i]))
			return true;
	}
	return hb_starts_with(kernel, "nccl");
}

static bool is_synchronous_copy(const char *call)
{
	return strstr(call, "Memcpy") && !strstr(call, "Async") && !strstr(call, "Graph");
}

static enum hb_span_kind refine(enum hb_span_kind kind, const char *name)
{
	switch (kind) {
	case HB_SPAN_COMPUTE:
		return is_collective(name) ? HB_SPAN_COLLECTIVE : kind;
	case HB_SPAN_API:
		if (strstr(name, "Synchronize"))
			return HB_SPAN_SYNC;
		return is_synchronous_copy(name) ? HB_SPAN_BLOCKING_COPY : kind;
	case HB_SPAN_OP:
	case HB_SPAN_FUNCTION:
		if (hb_starts_with(name, "ProfilerStep#"))
			return HB_SPAN_STEP;
		if (hb_starts_with(name, "enumerate(DataLoader)#") ||
		    hb_starts_with(name, "enumerate(DataPipe)#"))
			return HB_SPAN_LOADER;
		if (!strcmp(name, "Python GC") || !strcmp(name, "<built-in function collect>"))
			return HB_SPAN_GC;
		return kind;
	default:
		return kind;
	}
}

struct hb_kineto_class hb_kineto_classify(const char *category, const char *name,
					  const char *pid_text)
{
	struct hb_kineto_class class = { HB_KINETO_THREAD, HB_SPAN_OTHER };

	/* A PyTorch built without Kineto writes no categories. */
	if (strcmp(pid_text, "CPU functions") == 0)
		class.kind = HB_SPAN_OP;
	/* ROCm too writes cuda_runtime; other devices write xpu_runtime and the like. */
	if (hb_ends_with(category, "_runtime") || hb_ends_with(category, "_driver"))
		class.kind = HB_SPAN_API;
	for (size_t i = 0; i < HB_COUNT(categories); i++) {
		if (strcmp(category, categories[i].name) == 0)
			class = categories[i].class;
	}
	class.kind = refine(class.kind, name);
	return class;
}

bool hb_kineto_copy_blocks(const char *call, const char *copy, bool outlasted_copy)
{
	/* An "async" copy of pageable memory returns only once its last part is staged. */
	if (is_synchronous_copy(call) || strstr(copy, "Pageable"))
		return true;
	/* ROCm says "Host" for pinned and pageable memory alike. */
	return outlasted_copy && strstr(copy, "Host");
}
