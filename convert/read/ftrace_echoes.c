#include "convert/read/ftrace_echoes.h"

/* Each buffer reads the clock for itself, and a virtual CPU can stall between the readings. */
#define MAX_ECHO_NS (10 * HB_NS_PER_MS)

int hb_ftrace_is_echo(struct hb_ftrace_echoes *echoes, uint32_t buffer,
		      const struct hb_event *event)
{
	const size_t skipped = offsetof(struct hb_event, tid);
	uint64_t hash = hb_hash_bytes((const char *)event + skipped, sizeof(*event) - skipped);
	uint64_t key = (uint64_t)event->cpu << 32 | event->type;
	uint64_t bit = UINT64_C(1) << buffer;
	uint32_t index = hb_map_get(&echoes->by_cpu_and_type, key);

	if (index == HB_NONE) {
		index = (uint32_t)echoes->latest.nr;
		HB_TRY(HB_PUSH(&echoes->latest, (struct hb_ftrace_heard){ .buffers = bit }));
		HB_TRY(hb_map_put(&echoes->by_cpu_and_type, key, index));
	}

	struct hb_ftrace_heard *heard = &echoes->latest.items[index];
	if (heard->hash == hash && !(heard->buffers & bit) &&
	    event->time_ns - heard->time_ns < MAX_ECHO_NS) {
		heard->buffers |= bit;
		return 1;
	}
	*heard = (struct hb_ftrace_heard){ hash, event->time_ns, bit };
	return 0;
}

void hb_ftrace_echoes_free(struct hb_ftrace_echoes *echoes)
{
	free(echoes->latest.items);
	hb_map_free(&echoes->by_cpu_and_type);
}
