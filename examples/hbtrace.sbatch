#!/usr/bin/env bash
# Runs a job under hbtrace, and says which rank is slow and why. See docs/clusters.md.
#   sbatch --nodes=4 --ntasks-per-node=8 examples/hbtrace.sbatch python train.py
# The job must switch its own profiler on, and write the profiles to $PROFILE_DIR.
#SBATCH --no-kill
set -uo pipefail

hbtrace=$(command -v "${HBTRACE:-hbtrace}") || {
	echo "put hbtrace on PATH, or its path in HBTRACE" >&2
	exit 1
}
# Only the summaries need a shared disk. Traces and profiles may stay on each host's own.
run_dir=${RUN_DIR:-$PWD/hbtrace-$SLURM_JOB_ID}
trace_dir=${TRACE_DIR:-$run_dir/traces}
export PROFILE_DIR=${PROFILE_DIR:-$run_dir/profiles}
mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")

# One task on each host that is still alive. A step that lost a host keeps its CPUs: overlap it.
on_each_host() {
	local nr_hosts

	nr_hosts=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%D)
	srun --overlap --nodes="$nr_hosts" --ntasks="$nr_hosts" --ntasks-per-node=1 \
		--kill-on-bad-exit=0 "$@"
}

# Recording needs root, and the job does not. sudo drops the two paths even with -E.
as_root=() as_user=()
if ((EUID != 0)); then
	as_root=(sudo -n -E)
	as_user=(setpriv --reuid="$UID" --regid="$(id -g)" --init-groups env "PATH=$PATH"
		"USER=$(id -un)" "LOGNAME=$(id -un)" ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"})
fi

if [[ -e $run_dir/summaries ]]; then
	echo "$run_dir holds another run, whose files would mix with this one's; set RUN_DIR" >&2
	exit 1
fi
mkdir -p "$run_dir/summaries" && on_each_host mkdir -p "$trace_dir" "$PROFILE_DIR" || exit
srun --no-kill "${as_root[@]}" "$hbtrace" record -o "$trace_dir/trace-%h.dat" -- "${as_user[@]}" "$@"
status=$?

on_each_host "$hbtrace" advise --summary "$run_dir/summaries/%h.json" \
	"$trace_dir/trace-%h.dat" "$PROFILE_DIR" >/dev/null
for host in "${hosts[@]}"; do
	[[ -e $run_dir/summaries/$host.json ]] && continue
	echo "$host wrote no summary" >&2
	((status)) || status=1
done
"$hbtrace" advise "$run_dir/summaries" | tee "$run_dir/report.txt" || ((status)) || status=1
exit "$status"
