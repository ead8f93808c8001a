#include "capture/pid_mapping.h"
#include "core/json_writer.h"
#include "core/text.h"

#include <inttypes.h>

/* The vendor writes every value as a string, and an empty one for "none". */
static struct hb_label id_text(int64_t id)
{
	struct hb_label label = { "" };

	if (id >= 0)
		snprintf(label.text, sizeof(label.text), "%" PRId64, id);
	return label;
}

void hb_pid_mapping_write(const struct hb_snapshot *snapshot, FILE *file)
{
	struct hb_json_writer json = { .file = file, .indented_depth = 1 };

	hb_json_open_object(&json, NULL);
	HB_EACH(thread, &snapshot->threads) {
		bool is_contained = thread->ns_tid != thread->tid;

		if (thread->tid == HB_UNKNOWN)
			continue;
		hb_json_open_object(&json, id_text(thread->tid).text);
		hb_json_put_string(&json, "name", thread->name);
		hb_json_put_string(&json, "NSpid",
				   is_contained ? id_text(thread->ns_tid).text : "");
		hb_json_put_string(&json, "Tgid", id_text(thread->pid).text);
		hb_json_put_string(&json, "PPid", id_text(thread->parent_pid).text);
		hb_json_close_object(&json);
	}
	hb_json_close_object(&json);
}
