/* When HCCL gives up waiting for ranks to connect, it lists those that did. */
#include "convert/read/logs/scan.h"

/* More gaps than this come from a damaged list. */
#define MAX_ABSENTEES 4096

int hb_read_connected_ranks(struct hb_log_scan *scan, struct hb_message *message)
{
	struct hb_captures found;

	if (scan->connected_ranks.nr == 0) {
		free(scan->connected_quote);
		scan->connected_place = hb_scan_place(scan);
		scan->connected_quote = hb_message_quote(scan, message);
		if (!scan->connected_quote)
			return -ENOMEM;
	}
	for (const char *at = message->values.end;
	     hb_form_match("[{rank}]", at, &found) && scan->connected_ranks.nr < HB_MAX_LOG_ID;
	     at = found.end + strspn(found.end, ", "))
		HB_TRY(HB_PUSH(&scan->connected_ranks, found.rank));
	return 0;
}

static int add_absentee(struct hb_log_scan *scan, int64_t rank)
{
	struct hb_process process = hb_scan_nobody(scan, &(struct hb_stream){ .scope = HB_NONE });
	struct hb_clue clue = { .sign = HB_SIGN_NEVER_CONNECTED,
				.place = scan->connected_place,
				.count = 1,
				.code = HB_UNKNOWN,
				.pid = HB_UNKNOWN };

	process.rank = rank;
	process.attempt = HB_UNKNOWN;
	HB_TRY(hb_scan_add_speaker(scan, &process, &clue.process));
	HB_TRY(HB_PUSH(&scan->evidence->clues, clue));
	HB_LAST(&scan->evidence->clues)->quote = strdup(scan->connected_quote);
	return HB_LAST(&scan->evidence->clues)->quote ? 0 : -ENOMEM;
}

/* With @nr_ranks unknown, only gaps below the highest rank show. */
int hb_hccl_finish(struct hb_log_scan *scan, int64_t nr_ranks)
{
	int64_t next = 0;
	int nr_absentees = 0;

	if (scan->connected_ranks.nr == 0)
		return 0;
	if (hb_plausible_id(nr_ranks) != HB_UNKNOWN)
		HB_TRY(HB_PUSH(&scan->connected_ranks, nr_ranks));
	HB_SORT(&scan->connected_ranks, hb_compare_int64);
	HB_EACH(rank, &scan->connected_ranks) {
		for (; next < *rank && nr_absentees < MAX_ABSENTEES; next++, nr_absentees++)
			HB_TRY(add_absentee(scan, next));
		next = *rank + 1;
	}
	scan->connected_ranks.nr = 0;
	return 0;
}

int hb_read_failed_init(struct hb_log_scan *scan, struct hb_message *message)
{
	uint32_t speaker;

	HB_TRY(hb_scan_subject(scan, message, HB_OF_SPEAKER, &speaker));
	HB_TRY(hb_scan_add_clue(scan, message, speaker, HB_SIGN_LIBRARY_ERROR));
	return hb_hccl_finish(scan, message->values.code);
}
