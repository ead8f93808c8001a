/* What the names of XProf's planes and events mean. */
#include "convert/read/xprof_import.h"

#include <fnmatch.h>

struct rule {
	const char *pattern; /* of the shell; the first that matches wins */
	enum hb_span_kind kind;
};

/* The Python tracer's events are "$FILE:LINE FUNCTION", or "$MODULE FUNCTION" for a builtin. */
static const struct rule python_rules[] = {
	{ "$* block_until_ready", HB_SPAN_SYNC },
	{ "$* batched_block_until_ready", HB_SPAN_SYNC },
	{ "$api.py:* effects_barrier", HB_SPAN_SYNC },
	{ "$api.py:* device_get", HB_SPAN_SYNC },
	{ "$api.py:* device_put", HB_SPAN_BLOCKING_COPY },
	{ "$gc collect", HB_SPAN_GC },
	{ "$iterator_ops.py:* __next__", HB_SPAN_LOADER }, /* tf.data */
	{ "$data_loader.py:* __next__", HB_SPAN_LOADER },  /* grain */
	{ "$dataloader.py:* __next__", HB_SPAN_LOADER },   /* PyTorch */
	{ "*", HB_SPAN_FUNCTION },
};

static const struct rule host_rules[] = {
	{ "PjitFunction(*", HB_SPAN_OP },
	{ "JaxCompiledFunction(*", HB_SPAN_OP },
	{ "backend_compile*", HB_SPAN_OP },
	{ "lower_sharding_computation", HB_SPAN_OP },
	{ "trace_to_jaxpr*", HB_SPAN_OP },
	{ "ExecuteReplicated.__call__", HB_SPAN_API },

	{ "np.asarray(jax.Array)", HB_SPAN_SYNC },
	{ "*BlockUntilReady*", HB_SPAN_SYNC },
	{ "*block_until_ready*", HB_SPAN_SYNC },
	{ "*BlockHostUntilDone*", HB_SPAN_SYNC },
	{ "*Buffer::Await", HB_SPAN_SYNC },
	{ "cu*Synchronize*", HB_SPAN_SYNC },
	{ "hip*Synchronize*", HB_SPAN_SYNC },

	{ "DevicePut*", HB_SPAN_BLOCKING_COPY },
	{ "batched_device_put", HB_SPAN_BLOCKING_COPY },
	{ "[DH]2[DH] Dispatch", HB_SPAN_BLOCKING_COPY },
	{ "*Memcpy Dispatch", HB_SPAN_BLOCKING_COPY },
	{ "hipMemcpy", HB_SPAN_BLOCKING_COPY },
	{ "hipMemcpy[DH]to[DH]", HB_SPAN_BLOCKING_COPY },

	{ "IteratorGetNext*", HB_SPAN_LOADER },
	{ "Iterator::*", HB_SPAN_LOADER },
	{ "*Iterator.__next__", HB_SPAN_LOADER },
	{ "enumerate(DataLoader)*", HB_SPAN_LOADER },

	/* PythonRefManager::CollectGarbage is one of these: it drops references, and is no GC. */
	{ "*::*", HB_SPAN_API },
	{ "PJRT_*", HB_SPAN_API },
	{ "DoEnqueue*Program", HB_SPAN_API },
	{ "EnqueueContinuationProgram", HB_SPAN_API },
	{ "*", HB_SPAN_OTHER },
};

/* GPU kernels, then HLO categories and instructions. A copy inside a module is the TPU's work. */
static const struct rule task_rules[] = {
	{ "*[nr]ccl*Kernel*", HB_SPAN_COLLECTIVE },
	{ "mscclKernel*", HB_SPAN_COLLECTIVE },
	{ "Memcpy*", HB_SPAN_COPY },
	{ "Memset*", HB_SPAN_COPY },
	{ "all-reduce*", HB_SPAN_COLLECTIVE },
	{ "all-gather*", HB_SPAN_COLLECTIVE },
	{ "*all-to-all*", HB_SPAN_COLLECTIVE },
	{ "reduce-scatter*", HB_SPAN_COLLECTIVE },
	{ "collective-*", HB_SPAN_COLLECTIVE },
	{ "send", HB_SPAN_COLLECTIVE },
	{ "send[-.]*", HB_SPAN_COLLECTIVE },
	{ "recv", HB_SPAN_COLLECTIVE },
	{ "recv[-.]*", HB_SPAN_COLLECTIVE },
	{ "host send*", HB_SPAN_COLLECTIVE },
	{ "host recv*", HB_SPAN_COLLECTIVE },
	{ "*", HB_SPAN_COMPUTE },
};

static enum hb_span_kind match(const struct rule *rules, const char *name)
{
	while (strcmp(rules->pattern, "*") != 0 && fnmatch(rules->pattern, name, 0) != 0)
		rules++;
	return rules->kind;
}

enum hb_span_kind hb_xprof_host_kind(const char *name)
{
	return match(name[0] == '$' ? python_rules : host_rules, name);
}

enum hb_span_kind hb_xprof_task_kind(const char *name)
{
	return match(task_rules, name);
}

enum hb_xprof_plane hb_xprof_plane_of(const char *name, int64_t *device_id)
{
	bool is_tpu = hb_starts_with(name, "/device:TPU:");

	if (hb_starts_with(name, "/host:CPU"))
		return HB_XPROF_HOST;
	if (!is_tpu && !hb_starts_with(name, "/device:GPU:"))
		return HB_XPROF_IGNORED;

	const char *number = name + strlen("/device:TPU:");
	size_t len = hb_digits_at(number).len;
	if (!hb_parse_integer((struct hb_str){ number, len }, device_id))
		return HB_XPROF_IGNORED;
	if (number[len] != '\0')
		return HB_XPROF_DEVICE_PART;
	return is_tpu ? HB_XPROF_TPU : HB_XPROF_GPU;
}
