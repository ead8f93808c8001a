#include "analyze/compare/compare.h"
#include "core/json_fields.h"

#include <sys/stat.h>

#define WHAT "the output of 'hbtrace advise --json'"

static const struct hb_field step_fields[] = {
	HB_FIELD(hb_digest_step, period_ns),
	{ 0 },
};

static const struct hb_field slice_fields[] = {
	HB_FIELD(hb_digest_slice, span_ns),
	HB_FIELD(hb_digest_slice, free_ns),
	{ 0 },
};

static const struct hb_field device_fields[] = {
	HB_FIELD(hb_digest_device, host),
	HB_FIELD(hb_digest_device, rank),
	HB_FIELD(hb_digest_device, device),
	HB_FIELD(hb_digest_device, span_ns),
	HB_FIELD(hb_digest_device, computing_ns),
	HB_FIELD(hb_digest_device, free_ns),
	HB_FIELD(hb_digest_device, step_ns),
	HB_FIELD(hb_digest_device, predicted_span_ns),
	HB_FIELD(hb_digest_device, predicted_free_ns),
	HB_FIELD(hb_digest_device, predicted_step_ns),
	HB_TALLY_FIELD(hb_digest_device, causes, hb_cause_names),
	HB_TABLE_FIELD(hb_digest_device, steps, step_fields),
	HB_TABLE_FIELD(hb_digest_device, slices, slice_fields),
	{ 0 },
};

static const struct hb_field digest_fields[] = {
	HB_FIELD(hb_digest, schema),
	HB_FIELD(hb_digest, incomplete),
	HB_STRICT_TABLE_FIELD(hb_digest, devices, device_fields),
	{ 0 },
};

void hb_digest_free(struct hb_digest *digest)
{
	hb_fields_free(digest_fields, digest);
	hb_names_free(&digest->strings);
}

/* A tool may have sorted the keys, so any of a report's own will do for the first. */
bool hb_is_saved_report(const char *path)
{
	static const char *const keys[] = { "schema",	  "devices",	"findings", "bad_bindings",
					    "slow_ranks", "incomplete", "warnings", "trace" };
	struct hb_error ignored;
	struct hb_input in;
	struct hb_json json;
	struct stat info;
	bool is_report = false;

	if ((stat(path, &info) == 0 && S_ISDIR(info.st_mode)) ||
	    hb_input_open(&in, path, 0, &ignored) < 0)
		return false;
	hb_json_start(&json, &in, &ignored);

	bool is_object = hb_json_next(&json) == HB_JSON_OBJECT;
	if (is_object && hb_json_next(&json) == HB_JSON_KEY) {
		for (size_t i = 0; i < HB_COUNT(keys); i++)
			is_report |= hb_str_is(hb_json_text(&json), keys[i]);
	}
	hb_input_close(&in);
	return is_report;
}

static int require_devices(const struct hb_digest *digest, struct hb_error *err)
{
	if (digest->devices.nr > 0)
		return 0;
	return hb_fail(
		err, ENODATA,
		"%s: has no device, so no Free to compare; give a run with its profile, or " WHAT
		" for one",
		digest->path);
}

static bool is_time(int64_t ns)
{
	return ns >= 0 && ns <= HB_MAX_TIME_NS / HB_MAX_CPUS;
}

int hb_digest_read(const char *path, struct hb_digest *out, struct hb_error *err)
{
	out->path = path;
	HB_TRY(hb_fields_read_file(path, WHAT, &out->strings, digest_fields, out, err));
	HB_TRY(hb_check_format(path, "the report", out->schema, HB_REPORT_VERSION, err));
	HB_EACH(device, &out->devices) {
		if (!is_time(device->span_ns) || device->span_ns == 0 ||
		    !is_time(device->free_ns) || device->free_ns > device->span_ns)
			return hb_fail(err, EBADMSG,
				       "%s: device %td needs a \"span_ns\", and a \"free_ns\" "
				       "within it; give " WHAT " unchanged",
				       path, device - out->devices.items + 1);
		for (int cause = 0; cause < HB_NR_CAUSES; cause++)
			device->causes.ns[cause] =
				hb_min(hb_max(device->causes.ns[cause], 0), device->free_ns);
	}
	return require_devices(out, err);
}

static int add_device(const struct hb_job *job, const struct hb_device_report *device,
		      struct hb_digest *out)
{
	const char *host = hb_host_of(job, device);

	HB_TRY(HB_PUSH(&out->devices,
		       (struct hb_digest_device){
			       .host = hb_names_keep(&out->strings, host),
			       .rank = device->profile->rank,
			       .device = device->profile->devices.items[device->device].id,
			       .span_ns = device->span_ns,
			       .computing_ns = device->computing_ns,
			       .free_ns = device->free_ns,
			       .step_ns = hb_step_ns(device, (struct hb_gain){ 0 }),
			       .predicted_span_ns = device->span_ns - device->gain.span_ns,
			       .predicted_free_ns = hb_free_after(device, device->gain),
			       .predicted_step_ns = hb_step_ns(device, device->gain),
		       }));

	struct hb_digest_device *digest = HB_LAST(&out->devices);
	memcpy(digest->causes.ns, device->causes_ns, sizeof(digest->causes.ns));
	HB_EACH(step, &device->steps)
		HB_TRY(HB_PUSH(&digest->steps,
			       (struct hb_digest_step){ hb_period_ns(device, step) }));
	for (int i = 0; i < HB_NR_SLICES; i++) {
		struct hb_range slice = hb_slice_of(device, i);

		HB_TRY(HB_PUSH(
			&digest->slices,
			(struct hb_digest_slice){ hb_range_ns(slice), hb_free_in(device, slice) }));
	}
	return 0;
}

int hb_digest_report(const char *path, const struct hb_job *job, const struct hb_report *report,
		     struct hb_digest *out, struct hb_error *err)
{
	out->path = path;
	out->incomplete = job->warnings.is_profile_incomplete;
	HB_EACH(device, &report->devices)
		HB_TRY(add_device(job, device, out));
	return require_devices(out, err);
}

int hb_digest_use_plan(struct hb_digest *digest, const struct hb_plan *plan, const char *plan_path,
		       struct hb_error *err)
{
	bool has_match = false;

	HB_EACH(device, &digest->devices) {
		device->predicted_span_ns = device->predicted_free_ns = device->predicted_step_ns =
			HB_UNKNOWN;
		HB_EACH(rank, &plan->ranks) {
			if (rank->span_ns != device->span_ns || rank->free_ns != device->free_ns ||
			    rank->device != device->device)
				continue;
			device->predicted_span_ns = rank->predicted_span_ns;
			device->predicted_free_ns = rank->predicted_free_ns;
			device->predicted_step_ns = rank->predicted_step_ns;
			has_match = true;
		}
	}
	if (!has_match)
		return hb_fail(err, EINVAL,
			       "%s: was not made from %s; give the plan of the first run",
			       plan_path, digest->path);
	return 0;
}
