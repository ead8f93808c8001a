/* Where evidence is missing, the setting that gets it next time. */
#include "analyze/triage/case.h"

static bool has_cause(const struct hb_case *case_, const char *const *causes)
{
	return hb_matches_any(causes, case_->triage->cause);
}

static bool has_calls(const struct hb_evidence *evidence)
{
	HB_EACH(member, &evidence->members) {
		if (member->source == HB_SOURCE_LIBRARY && member->nr_calls > 0)
			return true;
	}
	return false;
}

static bool has_kernel_log(const struct hb_evidence *evidence)
{
	HB_EACH(file, &evidence->files) {
		if (file->is_kernel)
			return true;
	}
	return evidence->clues.nr > 0 && HB_LAST(&evidence->clues)->process == HB_NONE;
}

static void advise_on_hang(struct hb_case *case_)
{
	const struct hb_evidence *evidence = case_->evidence;
	const struct hb_clue *timeout = hb_first_timeout(case_);

	if (timeout && strstr(timeout->quote, "gloo")) {
		hb_advise_step(
			case_,
			"TORCH_DISTRIBUTED_DEBUG=DETAIL makes PyTorch name a rank that is absent "
			"from a collective, or makes another call.");
	} else if ((evidence->dialects & HB_DIALECT_CANN) || case_->first[HB_SIGN_REMOTE_TIMEOUT]) {
		hb_advise_step(case_, "Give CANN's logs from every host: ~/ascend/log, with "
				      "run/plog and debug/plog.");
	} else if (evidence->dialects & HB_DIALECT_PCCL) {
		hb_advise_step(case_, "Give $HOME/.pccl (or PCCL_DEBUG_DUMP_DIR) from every host. "
				      "If it is empty, "
				      "check PCCL_STATE_MONITOR_DISABLE, "
				      "PCCL_STATE_MONITOR_DUMP_WHEN_EXCEPTION_DISABLE "
				      "and PCCL_STATE_MONITOR_DUMP_DIR_SIZE_LIMIT_MB.");
		hb_advise_step(case_, "PCCL_STATE_MONITOR_LEVEL=2 catches every hang, after "
				      "PCCL_STATE_MONITOR_TIMEOUT_MS, and PCCL_COMM_DUMP_LEVEL "
				      "sets what is dumped. "
				      "On a live job, run 'pcclras -d 0x1'.");
	} else if (!has_calls(evidence) && !(evidence->dialects & HB_DIALECT_MINDSPORE)) {
		hb_advise_step(case_, "For each rank's collectives, set NCCL_DEBUG=INFO and "
				      "NCCL_DEBUG_SUBSYS=INIT,COLL; with PyTorch, "
				      "TORCH_NCCL_DESYNC_DEBUG=1 too.");
	}
}

void hb_advise_settings(struct hb_case *case_)
{
	static const char *const kernel_causes[] = { "killed",	     "vanished",       "no_exit",
						     "device_error", "network",	       "nic_error",
						     "peer_lost",    "heartbeat_lost", NULL };
	static const char *const crashes[] = { "segfault", "crash", "abort", "device_*", NULL };
	const struct hb_evidence *evidence = case_->evidence;
	const struct hb_triage *triage = case_->triage;
	bool is_sure = triage->culprits.nr > 0 && !triage->culprits.items[0].is_inferred;

	if (!has_kernel_log(evidence) && has_cause(case_, kernel_causes))
		hb_advise_step(case_, has_cause(case_, (const char *[]){ "killed", NULL })
					      ? "The logs do not show who sent the signal. For an "
						"out-of-memory kill, "
						"give that host's 'dmesg -T' too."
					      : "For device, network and memory errors, give each "
						"host's 'dmesg -T' "
						"too, reaching back to before the job.");
	if (has_cause(case_, (const char *[]){ "exit", "worker_failed", NULL }) &&
	    !(evidence->dialects & HB_DIALECT_MINDSPORE))
		hb_advise_step(
			case_,
			"For a worker's traceback in torchrun's report, put @record on the entry "
			"function; --log-dir DIR --tee 3 keeps each rank's output apart.");
	if ((evidence->dialects & HB_DIALECT_PCCL) && has_cause(case_, crashes))
		hb_advise_step(case_,
			       "For a PPU core file, set ALIPPU_ENABLE_COREDUMP_ON_EXCEPTION=1, "
			       "ALIPPU_ENABLE_LIGHTWEIGHT_COREDUMP=1 and ALIPPU_COREDUMP_FILE.");
	if (!is_sure &&
	    (triage->outcome == HB_OUTCOME_HUNG || triage->outcome == HB_OUTCOME_UNKNOWN ||
	     has_cause(case_, (const char *[]){ "time_limit", "library_error", NULL })))
		advise_on_hang(case_);
	if ((evidence->dialects & HB_DIALECT_MINDSPORE) && evidence->lifetimes.nr == 0)
		hb_advise_step(
			case_,
			"For MindSpore's phases, and where each process stopped, set GLOG_v=1.");
}
