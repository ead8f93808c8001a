/*
 * Every message of `advise`, in English and in simplified Chinese.
 *
 * The English is the printf() format, exactly as the code has it. The Chinese has {1}, {2} and so
 * on for its arguments, in any order, and no spaces around them: lang.c adds those. Free, rank,
 * step, trace, cause keys, names and commands stay as they are.
 *
 *	host bound  Host Bound     bubble   空泡      dispatch, launch  下发      op          算子
 *	profile     Profiling 数据  binding  绑核      plan              绑核方案  collective
 *集合通信 summary     摘要            job      作业      replay            回放      record 采集
 */
#include "analyze/report/messages.h"

#include <inttypes.h>

// clang-format off

/* Those that go through hb_tr() or hb_word() as they are printed. The order is free. */
const struct hb_message hb_printed_messages[] = {
	/* Lists and titles. */
	{ "%s.", "{1}。" },
	{ "%s, %s", "{1}，{2}" },
	{ "Device", "设备" },
	{ "Device %" PRId64, "设备{1}" },
	{ "the device", "设备" },
	{ "%s by %s", "{1}受{2}影响" },
	{ "%s in %s", "{1}在{2}中" },
	{ "The job", "作业" },
	{ "Process %" PRId64, "进程{1}" },
	{ "in %s", "位于{1}" },
	{ "and %zu more; --json lists them", "另有{1}项，可用 --json 查看" },

	/* The verdict. */
	{ "%s: Free %s.", "{1}：Free {2}。" },
	{ "Part of a profile is missing or damaged, so these figures may be wrong.",
	  "部分 Profiling 数据缺失或损坏，以下数值可能不准确。" },
	{ "The part that could be read is not host bound.", "能读取的部分不存在 Host Bound。" },
	{ "Its host keeps up.", "其 Host 侧下发及时。" },
	{ "The job is not host bound: nothing to fix.", "作业不存在 Host Bound，无需优化。" },
	{ "The inputs cannot explain %s of it.", "其中{1}无法由输入数据解释。" },
	{ "%s of it is gaps between tasks that were launched in time.",
	  "其中{1}是已及时下发的任务之间的间隙。" },
	{ "%s of it is '%s', but no one fix for that would give much back.",
	  "其中{1}属于{2}，但任何单项优化的收益都不大。" },
	{ "%s of it is '%s', in several parts.", "其中{1}属于{2}，分散在多处。" },
	{ "--bubble N explains one bubble. Times are those of a viewer, in the output of 'hbtrace convert'.",
	  "用 --bubble N 可查看单个空泡的详情。文中时刻与 'hbtrace convert' 输出的时间线一致。" },
	{ "Next, to learn why the host was late:", "下一步，查明 Host 侧下发慢的原因：" },
	{ "while the job's profiler is active", "在作业开启 Profiling 期间运行" },

	/* Findings. */
	{ "%s synchronised with this or another device%s", "{1}{2}与本设备或其他设备同步" },
	{ "%s waited for %s", "{1}等待{2}" },
	{ "%s, which waited for %s", "{1}，后者又在等待{2}" },
	{ "%s, which %s kept off %s", "{1}，而后者在{3}上被{2}抢占" },
	{ "%s, which %s interrupted", "{1}，而后者被{2}中断" },
	{ "%s (tid %" PRId64 ") started this 1 short-lived process", "这 1 个短时进程由{1}（tid {2}）启动" },
	{ "%s (tid %" PRId64 ") started these %zu short-lived processes", "这{3}个短时进程由{1}（tid {2}）启动" },
	{ "%s, in cgroup %s.", "{1}，位于 cgroup {2}。" },
	{ "This fix pays only together with the others.", "此项优化须与其他各项一起实施才有收益。" },
	{ "Longest: %s at %s.", "最长的一次：{1}，位于{2}。" },
	{ "Worst bubbles: %s.", "最严重的空泡：{1}。" },
	{ "#%" PRIu32 " at %s", "#{1}位于{2}" },
	{ "Threads ended during the recording: use the ids of their next run.",
	  "有线程在采集期间已退出：请改用它们下次运行时的线程号。" },

	/* The table of gains. */
	{ "What each fix would give back:", "各项优化的预期收益：" },
	{ "Gain", "收益" },
	{ "Step", "单步耗时" },
	{ "as recorded", "实测" },
	{ "%s (victim %" PRId64 ")", "{1}（受影响线程{2}）" },
	{ "all fixes", "全部优化" },
	{ "all fixes but the job's own work", "全部优化（不含作业自身的开销）" },
	{ "* The job's own work: not replayed, but priced at the Free charged to it.",
	  "* 作业自身的开销：未经回放，收益按归因于它的 Free 计。" },
	{ "+ Pays only together with the other fixes.", "+ 须与其他优化一起实施才有收益。" },
	{ "These faults hide each other, so all fixes give back more than their sum.",
	  "这些问题相互掩盖，因此全部优化的收益大于各项之和。" },
	{ "These gains are the whole job's: each row replays all ranks together, and 'all fixes' makes theirs too.",
	  "以上是整个作业的收益：每一行都对所有 rank 一起回放，全部优化一行还包含其他 rank 的优化。" },
	{ "These gains are upper bounds: at its collectives, this device also has to wait for its peers.",
	  "以上收益是上限：在集合通信处，该设备还需等待其他 rank。" },

	/* Where Free went. */
	{ "Where the Free of %s went, in a span of %s:", "{1}的 Free 构成（总时长{2}）：" },
	{ "other causes", "其他原因" },
	{ "%" PRId64 "x", "{1}次" },
	{ "Free by step: %s", "各 step 的 Free：{1}" },
	{ "Free by step: %s; %s between steps", "各 step 的 Free：{1}；step 之间另有{2}" },
	{ "from %s (#%" PRId64 ") to %s (#%" PRId64 ") over %zu steps", "共{5}个 step，最少{1}（#{2}），最多{3}（#{4}）" },
	{ "'sync' has no fix here: it ends a step, or little would come back without it.",
	  "此处的 sync 没有优化建议：它位于 step 末尾，或者去掉后收益很小。" },
	{ "'sync' has no fix here: it ends a step, waits for another device of the process, or little would come back without it.",
	  "此处的 sync 没有优化建议：它位于 step 末尾、在等待本进程的其他设备，或者去掉后收益很小。" },
	{ "Unknown: %s of Free.", "原因不明：占 Free 的{1}。" },
	{ "Unknown: %s of Free. For another %s ('host'), only a trace can give the reason.",
	  "原因不明：占 Free 的{1}。另有{2}（host）需要 trace 才能确定原因。" },
	{ "%6s: %s", "{1}：{2}" },
	{ "%s; record with --stacks", "{1}；请加 --stacks 采集" },
	{ "events were lost; record with a larger buffer", "有事件丢失；请加大缓冲区后重新采集" },
	{ "it lies outside the trace; record for longer", "不在 trace 的时间范围内；请延长采集时间" },
	{ "a thread ran where the trace does not show it; record all CPUs", "线程运行在 trace 未覆盖的 CPU 上；请采集全部 CPU" },
	{ "a thread of the profile is not in the trace", "Profiling 数据中的某个线程不在 trace 中" },
	{ "the trace does not show what a sleep was for", "trace 未显示线程因何睡眠" },
	{ "a thread waited for a kernel thread's work", "线程在等待内核线程完成工作" },
	{ "a thread was runnable beside an idle CPU, as under a quota", "CPU 空闲而就绪线程未运行，类似受到配额限制" },
	{ "the profile has no launch for a task", "Profiling 数据中缺少某个任务的下发记录" },
	{ "the profile has no enqueue for a dequeue", "Profiling 数据中缺少与出队对应的入队记录" },
	{ "the device's clock may be off", "设备时钟可能有偏差" },
	{ "graphs have long gaps, so the profile may lack some of their kernels",
	  "图内有较长的间隙，Profiling 数据可能缺少其中部分 kernel" },

	/* The table of devices. */
	{ "Span", "总时长" },
	{ "Computing", "计算" },
	{ "Communication", "通信" },
	{ "Largest cause", "主要原因" },
	{ "and %zu with less Free; --json lists them", "另有{1}个设备的 Free 更低，可用 --json 查看" },

	/* A trace alone. */
	{ "No dispatch thread (acl_thread, pt_autograd) is in the trace, so this covers other threads.",
	  "trace 中没有下发线程（acl_thread、pt_autograd），因此以下分析的是其他线程。" },
	{ "Events were lost: the trace shows only %s of the time of %s.", "有事件丢失：trace 只覆盖了{2}的{1}的时间。" },
	{ "The trace shows nothing that kept them off a CPU for long.", "trace 中未发现这些线程长时间得不到 CPU 的情况。" },
	{ "The trace shows nothing that kept the dispatch threads off a CPU for long.",
	  "trace 中未发现下发线程长时间得不到 CPU 的情况。" },
	{ "Delays, in a trace of %s:", "各项延迟（trace 时长{1}）：" },
	{ "A delay costs nothing while the device has work. To learn what these cost, add the\n"
	  "profile of the same run: hbtrace advise TRACE PROFILE_DIR",
	  "只要设备上还有任务，延迟就不会造成损失。要了解这些延迟的实际影响，请同时提供\n"
	  "同一次运行的 Profiling 数据：hbtrace advise TRACE PROFILE_DIR" },

	/* One bubble. */
	{ "Bubble %" PRId64 ": %s sat idle for %s, from %s. %s of it is '%s'.",
	  "空泡{1}：{2}从{4}起空闲了{3}，其中{5}属于{6}。" },
	{ "After", "起点" },
	{ "For", "时长" },
	{ "Cause", "原因" },
	{ "What held the device up", "设备在等什么" },
	{ "%zu short parts, %s of them of this cause", "{1}个短片段，其中{2}属于此原因" },
	{ "Then %s started.", "随后{1}开始执行。" },

	/* Slow ranks and links. */
	{ "%s cost the job %s because %s.", "{1}使作业损失了{2}的时间，原因是{3}。" },
	{ "%s cost the job %s; only its own profile can say why.",
	  "{1}使作业损失了{2}的时间；需要它自己的 Profiling 数据才能确定原因。" },
	{ "its host is slow", "其 Host 侧下发慢" },
	{ "its device is slow", "其设备计算慢" },
	{ "its device has more work", "其设备的计算量更大" },
	{ "its links are slow", "其通信链路慢" },
	{ "between %s", "{1}之间" },
	{ "among %s", "{1}之间" },
	{ "Transfers %s over %s take %.1f times as long as over other such links.", "{1}经{2}传输的耗时是其他同类链路的{3}倍。" },
	{ "Transfers %s in group %s take %.1f times as long as in other such groups.",
	  "通信域{2}中，{1}的传输耗时是其他同类通信域的{3}倍。" },
	{ "Transfers %s take %.1f times as long as in other such groups.", "{1}的传输耗时是其他同类通信域的{2}倍。" },
	{ "A slow link cost the job %s. %s", "一条慢链路使作业损失了{1}的时间。{2}" },
	{ "With %s put right, a step takes %s and not %s.", "解决{1}后，单步耗时将从{3}变为{2}。" },
	{ "it", "该问题" },
	{ "all of these", "以上全部问题" },
	{ "every rank's delays", "所有 rank 的延迟" },
	{ "The other ranks' own tasks show them waiting for it in %" PRId64 " of %" PRId64 " collectives. It may be passing on a delay from another group.",
	  "其他 rank 的任务显示，{2}次集合通信中有{1}次在等待它。它也可能只是传递了其他通信域的延迟。" },
	{ "Its stage of the pipeline has no healthy rank. Beside the other stages, this leaves its device idle for %s a step.",
	  "它所在的流水线阶段没有正常的 rank。与其他阶段相比，其设备每个 step 因此空闲{1}。" },
	{ "Its stage of the pipeline has no healthy rank. Beside the other stages, the same kernels take an extra %s a step.",
	  "它所在的流水线阶段没有正常的 rank。与其他阶段相比，相同的 kernel 每个 step 多耗时{1}。" },
	{ "Its device sits idle %s a step longer than %s, and it was late in %" PRId64 " of %" PRId64 " steps.",
	  "其设备每个 step 比{2}多空闲{1}，{4}个 step 中有{3}个落后。" },
	{ "Its device computes %s a step longer than %s, and it was late in %" PRId64 " of %" PRId64 " steps.",
	  "其设备每个 step 比{2}多计算{1}，{4}个 step 中有{3}个落后。" },
	{ "the others", "其他 rank" },
	{ "its peers'", "同类 rank" },
	{ "It came last to %" PRId64 " of %" PRId64 " collectives.", "{2}次集合通信中，它有{1}次最后到达。" },
	{ "The profiles mark no steps, so this may all be one; mark them for the profiler.",
	  "Profiling 数据没有标记 step，以上现象可能只发生在一个 step 内；请在采集时标记 step。" },
	{ "There are too few steps to show that this lasts; profile %d or more.",
	  "step 太少，无法确认该现象是否持续；请至少采集{1}个 step。" },
	{ "To learn why, run 'hbtrace record' on its host while you profile.",
	  "要查明原因，请在 Profiling 期间在其主机上运行 'hbtrace record'。" },
	{ "Binding will not help. Check that its inputs are no larger, then its clock, temperature and power limit (npu-smi info, nvidia-smi -q).",
	  "绑核无法解决此问题。请先确认其输入数据量没有更大，再检查频率、温度和功耗上限（npu-smi info、nvidia-smi -q）。" },
	{ "Binding will not help. Even out the layers, experts or data between the ranks.",
	  "绑核无法解决此问题。请在各 rank 之间均衡分配层、专家或数据。" },
	{ "Binding will not help. Check its ports' speed and error counts (hccn_tool, ibstat, nvidia-smi nvlink).",
	  "绑核无法解决此问题。请检查其端口的速率和错误计数（hccn_tool、ibstat、nvidia-smi nvlink）。" },
	{ "In all, %s are slow.", "全部慢卡：{1}。" },
	{ "In all, %s are slow, each of them on %s.", "全部慢卡：{1}，均位于{2}。" },
	{ "No slow rank stands out among the %zu compared, but some are missing, and a wait for one of those looks like transfer.",
	  "参与比较的{1}个 rank 中未发现慢卡，但缺少部分 rank 的数据，等待它们的时间会被当作传输时间。" },
	{ "No slow rank stands out among the %zu compared, but others may be missing, and a wait for one of those looks like transfer.",
	  "参与比较的{1}个 rank 中未发现慢卡，但可能还缺少其他 rank 的数据，等待它们的时间会被当作传输时间。" },
	{ "No slow rank stands out among the %zu compared. Waiting for each other takes %s of their time.",
	  "参与比较的{1}个 rank 中未发现慢卡。相互等待占其时间的{2}。" },
	{ "Rank %" PRId64 " is much slower than its peers, but the replay finds that they could go no faster. It is the one to look at if their hosts wait in a way that the profiles do not show.",
	  "Rank {1}明显慢于同类 rank，但回放表明它们也无法更快。如果它们的 Host 侧存在 Profiling 数据未体现的等待，应首先排查该 rank。" },
	{ "The profiles mark no steps, so a mild one could go unseen; mark them for the profiler.",
	  "Profiling 数据没有标记 step，轻微的慢卡可能无法发现；请在采集时标记 step。" },
	{ "So few steps show only a gross one; profile %d or more.", "step 太少，只能发现严重的慢卡；请至少采集{1}个 step。" },
	{ "The inputs have no collective in common, so their ranks were not compared.",
	  "各输入之间没有共同的集合通信，因此未比较各 rank。" },
	{ "%s: Free %s. %s, costing it %s and the job %s.", "{1}：Free {2}。{3}，自身损失{4}，作业损失{5}。" },
	{ "%s: Free %s. %s, costing it %s and the job at most %s.", "{1}：Free {2}。{3}，自身损失{4}，作业至多损失{5}。" },
	{ "Waited", "等待" },
	{ "Caused wait", "造成等待" },
	{ "Came last", "最后到达" },
	{ "Largest cause of Free", "Free 的主要原因" },
	{ "%" PRId64 " of %" PRId64, "{1}/{2}" },
	{ "The last rank to arrive at each collective: %s", "各次集合通信中最后到达的 rank：{1}" },
	{ "For one rank's bubbles and its binding plan, run 'hbtrace advise' on its host's own files.",
	  "要查看某个 rank 的空泡和绑核方案，请对其所在主机的文件运行 'hbtrace advise'。" },

	/* Plans and summaries. */
	{ "Bad bindings:", "不合理的绑核：" },
	{ "Left as it is:", "保持不变：" },
	{ "Assumed:", "所作假设：" },
	{ "These gains are upper bounds: ranks also wait for their peers.", "以上收益是上限：各 rank 还需相互等待。" },
	{ "The plan in %s is empty: %s.", "{1}中的绑核方案为空：{2}。" },
	{ "it found no move that would help", "未找到有效的调整" },
	{ "no CPU needs rebinding", "无需重新绑核" },
	{ "1 move", "1 项调整" },
	{ "%zu moves", "{1}项调整" },
	{ "The plan in %s has %s. 'hbtrace bind' shows and applies it.", "{1}中的绑核方案包含{2}。可用 'hbtrace bind' 查看并应用。" },
	{ "The plan in %s has %s, and predicts Free %s instead of %s. 'hbtrace bind' shows and applies it.",
	  "{1}中的绑核方案包含{2}，预计 Free 从{4}变为{3}。可用 'hbtrace bind' 查看并应用。" },
	{ "Wrote %s, with 1 device. Give the summaries of all hosts to 'hbtrace advise'.",
	  "已写入{1}，包含 1 个设备。请将所有主机的摘要一并交给 'hbtrace advise'。" },
	{ "Wrote %s, with %zu devices. Give the summaries of all hosts to 'hbtrace advise'.",
	  "已写入{1}，包含{2}个设备。请将所有主机的摘要一并交给 'hbtrace advise'。" },
	{ "warning: %s", "警告：{1}" },

	/* The HTML page. */

	{ NULL, NULL },
};

/*
 * Those that are also kept as English text, for hb_retell(). It takes the first row that can have
 * printed a sentence, so the more general ones come last. {*1} is an argument that may itself be
 * one of these.
 */
const struct hb_message hb_stored_messages[] = {
	/* How much and how often. */
	{ "It sleeps %" PRId64 " times a second.", "它每秒睡眠{1}次。" },
	{ "%s, for %s in all.", "{*1}，累计{2}。" },
	{ "%s, costing %s.", "{*1}，损失{2}。" },
	{ "%s, once", "{*1}，共 1 次" },
	{ "%s once", "{*1}，共 1 次" },
	{ "%s, %" PRId64 " times", "{*1}，共{2}次" },
	{ "%s %" PRId64 " times", "{*1}，共{2}次" },

	/* What happened. A %s that follows a word directly is the op: see the next section. */
	{ "The device waited for a copy", "设备等待数据拷贝" },
	{ "A launched task was still on its way to the device", "已下发的任务尚未到达设备" },
	{ "The device held back a task that it already had", "设备已收到任务但未立即执行" },
	{ "The inputs do not show what the device waited for", "输入数据未显示设备在等待什么" },
	{ "The inputs do not show what %s waited for", "输入数据未显示{*1}在等待什么" },
	{ "%s was kept off %s by %s", "{*1}在{*2}上被{*3}抢占" },
	{ "%s was interrupted on %s by %s", "{*1}在{*2}上被{*3}中断" },
	{ "%s ran out of cgroup CPU quota", "{*1}耗尽了 cgroup 的 CPU 配额" },
	{ "%s had to be woken", "{*1}需要先被唤醒" },
	{ "%s waited for idle %s to wake", "{*1}等待空闲的{*2}被唤醒" },
	{ "%s slept while %s ran", "{*1}在{*2}运行期间睡眠等待" },
	{ "%s waited for the data loader's worker %s", "{*1}等待数据加载 worker {*2}" },
	{ "%s waited for the data loader", "{*1}等待数据加载" },
	{ "%s waited for disk or network%s", "{*1}{*2}等待磁盘或网络" },
	{ "%s stalled for memory reclaim or compaction%s", "{*1}{*2}因内存回收或规整而阻塞" },
	{ "%s found the device's launch queue full", "{*1}遇到设备的任务队列已满" },
	{ "%s found the dispatch queue full", "{*1}遇到下发队列已满" },
	{ "%s found the dispatch queue full, with %s waiting for room on the device",
	  "{*1}遇到下发队列已满（{*2}正在等待设备队列的空位）" },
	{ "%s found the dispatch queue full, with %s busy%s", "{*1}遇到下发队列已满（{*2}{*3}处理不及）" },
	{ "%s slept on a timer%s", "{*1}{*2}定时睡眠" },
	{ "%s synchronised with the device%s", "{*1}{*2}与设备同步" },
	{ "%s waited for a copy%s", "{*1}{*2}等待数据拷贝" },
	{ "%s collected garbage", "{*1}执行垃圾回收" },
	{ "%s was computing%s", "{*1}{*2}执行计算" },
	{ "%s was launching a task%s", "{*1}{*2}下发任务" },
	{ "%s was late%s", "{*1}{*2}未能及时下发" },

	/* Who and where. */
	{ " in %s", "在{1}中" },
	{ " between ops", "在算子之间" },
	{ "%s and %zu more", "{*1}及另外{2}个" },
	{ "main thread %" PRId64, "主线程{1}" },
	{ "producer thread %" PRId64, "入队线程{1}" },
	{ "launch thread %" PRId64, "下发线程{1}" },
	{ "thread %" PRId64, "线程{1}" },
	{ "%d CPUs", "{1}个 CPU" },
	{ "CPUs %s", "CPU {1}" },

	{ NULL, NULL },
};

// clang-format on
