#include "analyze/report/triage.h"
#include "core/json_writer.h"

struct document {
	struct hb_json_writer writer;
	const struct hb_evidence *evidence;
};

static void put_name(struct document *document, const char *key, hb_name name)
{
	hb_json_put_string(&document->writer, key,
			   name ? hb_evidence_text(document->evidence, name) : NULL);
}

static void put_place(struct document *document, struct hb_place place)
{
	put_name(document, "file",
		 place.line ? document->evidence->files.items[place.file].path : HB_NO_NAME);
	hb_json_put_integer(&document->writer, "line", place.line ? place.line : HB_UNKNOWN);
}

static void put_party(struct document *document, const struct hb_involved *party)
{
	struct hb_json_writer *writer = &document->writer;

	hb_json_open_object(writer, NULL);
	hb_json_put_integer(writer, "rank", party->rank);
	hb_json_put_integer(writer, "local_rank", party->local_rank);
	hb_json_put_string(writer, "host", party->host);
	hb_json_put_integer(writer, "pid", party->pid);
	hb_json_put_string(writer, "cause", party->cause);
	hb_json_put_bool(writer, "inferred", party->is_inferred);
	hb_json_put_integer(writer, "exit_code", party->exit_code);
	hb_json_put_string(writer, "signal",
			   party->signal == HB_UNKNOWN ? NULL : hb_signal_name(party->signal).text);
	hb_json_put_string(writer, "stopped_in", party->stopped_in);
	put_place(document, party->place);
	hb_json_put_string(writer, "traceback", party->traceback);
	hb_json_close_object(writer);
}

static void put_finding(struct document *document, const struct hb_log_finding *finding)
{
	static const char *const weights[] = { "evidence", "warning", "note" };
	struct hb_json_writer *writer = &document->writer;

	hb_json_open_object(writer, NULL);
	hb_json_put_string(writer, "kind", finding->kind);
	hb_json_put_string(writer, "weight", weights[finding->weight]);
	hb_json_put_string(writer, "text", finding->text);
	put_place(document, finding->place);
	hb_json_put_string(writer, "quote",
			   finding->quote && *finding->quote ? finding->quote : NULL);
	hb_json_close_object(writer);
}

static void put_lifetime(struct document *document, const struct hb_lifetime *lifetime)
{
	const struct hb_process *process = &document->evidence->processes.items[lifetime->process];
	struct hb_json_writer *writer = &document->writer;

	hb_json_open_object(writer, NULL);
	hb_json_put_integer(writer, "rank", process->rank);
	put_name(document, "host", process->host);
	hb_json_put_integer(writer, "pid", process->pid);
	hb_json_put_bool(writer, "exited", lifetime->exit_place.line);
	hb_json_put_integer(writer, "span_ns", hb_lifetime_span_ns(lifetime));
	hb_json_put_integer(writer, "compile_ns", hb_lifetime_busy_ns(lifetime, false));
	hb_json_put_integer(writer, "run_ns", hb_lifetime_busy_ns(lifetime, true));
	put_name(document, "stopped_in",
		 lifetime->open.nr ? HB_LAST(&lifetime->open)->name : HB_NO_NAME);
	hb_json_put_string(writer, "end", hb_lifetime_stop(document->evidence, lifetime).text);
	hb_json_open_array(writer, "phases");
	HB_EACH(phase, &lifetime->phases) {
		hb_json_open_object(writer, NULL);
		put_name(document, "name", phase->name);
		hb_json_put_integer(writer, "graph", phase->graph);
		hb_json_put_integer(writer, "depth", phase->depth);
		hb_json_put_integer(writer, "count", phase->count);
		hb_json_put_integer(writer, "total_ns", phase->total_ns);
		hb_json_close_object(writer);
	}
	hb_json_close_array(writer);
	hb_json_close_object(writer);
}

void hb_triage_write_json(const struct hb_evidence *evidence, const struct hb_triage *triage,
			  FILE *out)
{
	struct document document = { { .file = out, .indented_depth = 2 }, evidence };
	struct hb_json_writer *writer = &document.writer;

	hb_json_open_object(writer, NULL);
	hb_json_put_integer(writer, "schema", 1);
	hb_json_put_string(writer, "verdict", hb_outcome_name(triage->outcome));
	hb_json_put_string(writer, "cause", triage->cause);
	hb_json_put_string(writer, "error_class", hb_error_class_name(triage->error_class));
	hb_json_put_string(writer, "summary", triage->summary);
	hb_json_put_integer(writer, "attempt", triage->attempt);
	hb_json_open_array(writer, "culprits");
	HB_EACH(party, &triage->culprits)
		put_party(&document, party);
	hb_json_close_array(writer);
	hb_json_open_array(writer, "victims");
	HB_EACH(party, &triage->victims)
		put_party(&document, party);
	hb_json_close_array(writer);
	hb_json_open_array(writer, "findings");
	HB_EACH(finding, &triage->findings)
		put_finding(&document, finding);
	hb_json_close_array(writer);
	hb_json_open_array(writer, "next_steps");
	HB_EACH(step, &triage->next_steps)
		hb_json_put_string(writer, NULL, *step);
	hb_json_close_array(writer);
	hb_json_open_array(writer, "processes");
	HB_EACH(lifetime, &evidence->lifetimes)
		put_lifetime(&document, lifetime);
	hb_json_close_array(writer);
	hb_json_put_integer(writer, "files", (int64_t)evidence->files.nr);
	hb_json_put_integer(writer, "bytes", evidence->nr_bytes);
	hb_json_open_array(writer, "warnings");
	HB_EACH(line, &evidence->warnings.lines)
		hb_json_put_string(writer, NULL, *line);
	hb_json_close_array(writer);
	hb_json_close_object(writer);
}
