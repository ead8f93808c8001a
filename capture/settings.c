#include "capture/settings.h"
#include "core/text.h"

#define MAX_VARIABLE_BYTES 4096

/* Whole names, never prefixes: a prefix would one day match somebody's token. */
static const char *const tuning_variables[] = {
	/* torch_npu and CANN */
	"TASK_QUEUE_ENABLE",
	"PER_STREAM_QUEUE",
	"CPU_AFFINITY_CONF",
	"COMBINED_ENABLE",
	"ASCEND_LAUNCH_BLOCKING",
	"ASCEND_GLOBAL_LOG_LEVEL",
	"ASCEND_RT_VISIBLE_DEVICES",
	"ASCEND_VISIBLE_DEVICES",
	"HCCL_OP_EXPANSION_MODE",
	"PYTORCH_NPU_ALLOC_CONF",
	/* CUDA */
	"CUDA_LAUNCH_BLOCKING",
	"CUDA_DEVICE_MAX_CONNECTIONS",
	"CUDA_VISIBLE_DEVICES",
	"NCCL_IGNORE_CPU_AFFINITY",
	"PYTORCH_CUDA_ALLOC_CONF",
	"PYTORCH_ALLOC_CONF",
	"PYTORCH_NO_CUDA_MEMORY_CACHING",
	/* ROCm */
	"HIP_LAUNCH_BLOCKING",
	"AMD_SERIALIZE_KERNEL",
	"HIP_VISIBLE_DEVICES",
	"ROCR_VISIBLE_DEVICES",
	/* thread pools */
	"OMP_NUM_THREADS",
	"OMP_PROC_BIND",
	"OMP_PLACES",
	"OMP_WAIT_POLICY",
	"OMP_DYNAMIC",
	"OMP_THREAD_LIMIT",
	"GOMP_CPU_AFFINITY",
	"GOMP_SPINCOUNT",
	"KMP_AFFINITY",
	"KMP_BLOCKTIME",
	"MKL_NUM_THREADS",
	"OPENBLAS_NUM_THREADS",
	"TOKENIZERS_PARALLELISM",
	/* serving frameworks */
	"SGLANG_SET_CPU_AFFINITY",
	"VLLM_CPU_OMP_THREADS_BIND",
	/* which rank a process is */
	"RANK",
	"RANK_ID",
	"LOCAL_RANK",
	"WORLD_SIZE",
	"LOCAL_WORLD_SIZE",
};

static bool is_tuning_variable(const char *variable)
{
	struct hb_str name = { variable, strcspn(variable, "=") };

	for (size_t i = 0; i < HB_COUNT(tuning_variables); i++) {
		if (hb_str_is(name, tuning_variables[i]))
			return variable[name.len] == '=' && !strchr(variable, '\n') &&
			       strlen(variable) <= MAX_VARIABLE_BYTES;
	}
	return false;
}

/* setproctitle(), which vLLM's workers call, leaves padding, after the end of a long title. */
static bool is_wiped(const char *text, size_t size)
{
	return !memchr(text, '=', size) || memmem(text, size, "\0\0\0", 3);
}

int hb_settings_read(struct hb_host *host, int pid, struct hb_snapshot *snapshot,
		     const char **lines)
{
	char *text = hb_host_read(host, "/proc/%d/environ", pid);
	size_t kept = 0;
	hb_name name;

	/* What an earlier look still saw stays. */
	if (!text || is_wiped(text, host->text.nr))
		return 0;
	for (size_t at = 0, len; at < host->text.nr; at += len + 1) {
		len = strlen(text + at);
		if (is_tuning_variable(text + at)) {
			memmove(text + kept, text + at, len);
			kept += len;
			text[kept++] = '\n';
		}
	}
	HB_TRY(hb_names_intern(&snapshot->strings, text, kept, &name));
	*lines = hb_names_text(&snapshot->strings, name);
	return 0;
}

int hb_settings_add(struct hb_snapshot *snapshot, const struct hb_snapshot_thread *process,
		    const char *lines)
{
	struct hb_names *strings = &snapshot->strings;

	while (lines && *lines) {
		size_t name_len = strcspn(lines, "=");
		const char *value_text = lines + name_len + 1;
		size_t value_len = strcspn(value_text, "\n");
		hb_name name;
		hb_name value;

		HB_TRY(hb_names_intern(strings, lines, name_len, &name));
		HB_TRY(hb_names_intern(strings, value_text, value_len, &value));

		struct hb_snapshot_setting setting = { .pid = process->pid,
						       .ns_pid = process->ns_pid,
						       .name = hb_names_text(strings, name),
						       .value = hb_names_text(strings, value) };
		HB_TRY(HB_PUSH(&snapshot->settings, setting));
		lines = value_text + value_len + 1;
	}
	return 0;
}
