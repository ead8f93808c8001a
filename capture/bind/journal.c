#include "capture/bind/journal.h"
#include "core/file.h"
#include "core/json_fields.h"
#include "core/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#define FORMAT "hbtrace-undo"
#define WHAT "the file that 'hbtrace bind --apply' saved"

static const struct hb_field knob_fields[] = {
	HB_CHOICE_FIELD(hb_knob, kind, hb_move_kind_names),
	HB_FIELD(hb_knob, name),
	HB_FIELD(hb_knob, id),
	HB_FIELD(hb_knob, pid),
	HB_FIELD(hb_knob, start_ticks),
	HB_FIELD(hb_knob, old_cpus),
	HB_FIELD(hb_knob, cpus),
	{ 0 },
};

static const struct hb_field journal_fields[] = {
	HB_FIELD(hb_journal, schema),
	HB_FIELD(hb_journal, format),
	HB_FIELD(hb_journal, host_name),
	HB_FIELD(hb_journal, boot_id),
	HB_FIELD(hb_journal, applied_ticks),
	HB_STRICT_TABLE_FIELD(hb_journal, masks, knob_fields),
	{ 0 },
};

void hb_journal_free(struct hb_journal *journal)
{
	hb_fields_free(journal_fields, journal);
	hb_names_free(&journal->strings);
}

static bool is_sound(const struct hb_knob *knob)
{
	struct hb_cpuset cpus;

	if (!knob->name || !hb_cpuset_parse(knob->old_cpus, &cpus) ||
	    !hb_cpuset_parse(knob->cpus, &cpus))
		return false;
	if (knob->kind == HB_MOVE_WORKQUEUE)
		return hb_is_workqueue_name(knob->name);
	return (knob->kind == HB_MOVE_THREAD || knob->kind == HB_MOVE_IRQ) && knob->id >= 0 &&
	       knob->id <= INT_MAX;
}

static int read_saved(const struct hb_live *live, const char *path, struct hb_journal *journal,
		      struct hb_error *err)
{
	const struct hb_snapshot *now = live->snapshot;

	HB_TRY(hb_fields_read_file(path, WHAT, &journal->strings, journal_fields, journal, err));
	if (!journal->format || strcmp(journal->format, FORMAT) != 0)
		return hb_fail(err, EBADMSG, "%s: is not " WHAT "; give --state another name",
			       path);
	HB_TRY(hb_check_format(path, "it", journal->schema, HB_JOURNAL_VERSION, err));
	HB_EACH(knob, &journal->masks) {
		if (!is_sound(knob))
			return hb_fail(err, EBADMSG,
				       "%s: mask %td is damaged; correct or remove that line", path,
				       knob - journal->masks.items + 1);
	}
	if (journal->boot_id == now->boot_id || hb_is_same_name(now->boot_id, journal->boot_id))
		return 0;
	if (!hb_is_same_name(now->host_name, journal->host_name))
		return hb_fail(
			err, EINVAL,
			"%s: holds the masks of the host %s, and this is %s; undo the plan there",
			path, hb_printable(journal->host_name ? journal->host_name : "").text,
			hb_printable(now->host_name).text);
	journal->masks.nr = 0;
	return 0;
}

/* Whoever can write the file chooses the masks that --undo sets, as root. */
static int check_saved(const char *path, const struct stat *info, struct hb_error *err)
{
	if (!S_ISREG(info->st_mode) || info->st_nlink > 1)
		return hb_fail(err, EINVAL,
			       "%s: is a directory, link, pipe or device; give --state the name of "
			       "a plain file",
			       path);
	if (hb_is_stranger(info->st_uid) || (info->st_mode & (S_IWGRP | S_IWOTH)))
		return hb_fail(err, EPERM,
			       "%s: another user can write it (owner %u, mode %03o); give --state "
			       "another name, or a copy of your own if you trust it",
			       path, info->st_uid, info->st_mode & 0777);
	return 0;
}

/* Returns 1 if there is a file, which is then the one that a read of @path gets. */
static int pin_saved(const char *path, struct hb_error *err)
{
	struct hb_place place;
	struct stat info = { 0 };
	int status = hb_place_find(path, true, &place, err);

	/* A directory that cannot be reached is reported when something is to be saved. */
	if (status < 0)
		return status == -ELOOP ? status : 0;

	int path_fd = openat(place.directory_fd, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	int fd = path_fd < 0 || fstat(path_fd, &info) != 0 ? -errno : 0;
	if (fd == 0 && (status = check_saved(path, &info, err)) == 0)
		fd = hb_place_reopen(path_fd);
	if (path_fd >= 0)
		close(path_fd);
	close(place.directory_fd);
	if (status < 0 || fd == -ENOENT)
		return status;
	if (fd < 0)
		return hb_fail(err, -fd, "%s: cannot open: %s; check its owner and mode", path,
			       strerror(-fd));
	HB_TRY(hb_file_pin(path, fd));
	return 1;
}

int hb_journal_read(const struct hb_live *live, const char *path, struct hb_journal *journal,
		    struct hb_error *err)
{
	int exists = pin_saved(path, err);

	HB_TRY(exists);
	if (exists)
		HB_TRY(read_saved(live, path, journal, err));
	if (journal->masks.nr == 0)
		journal->applied_ticks = live->opened_ticks;
	journal->schema = HB_JOURNAL_VERSION;
	journal->format = FORMAT;
	journal->host_name = live->snapshot->host_name;
	journal->boot_id = live->snapshot->boot_id;
	return 0;
}

static bool is_under_etc(const char *path)
{
	char copy[PATH_MAX];
	char directory[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	return realpath(dirname(copy), directory) &&
	       (strcmp(directory, "/etc") == 0 || hb_starts_with(directory, "/etc/"));
}

static int remove_saved(const char *path, struct hb_error *err)
{
	struct hb_place place;
	int status = hb_place_find(path, true, &place, err);

	if (status == 0) {
		status = unlinkat(place.directory_fd, place.name, 0) == 0 ? 0 : -errno;
		close(place.directory_fd);
	}
	if (status == 0 || status == -ENOENT)
		return 0;
	return hb_fail(err, -status, "%s: cannot remove it: %s; do that by hand", path,
		       strerror(-status));
}

int hb_journal_write(const char *path, const struct hb_journal *journal, struct hb_error *err)
{
	struct hb_output out;

	if (is_under_etc(path))
		return hb_fail(
			err, EINVAL,
			"%s: hbtrace writes nothing under /etc; give --state a file under /run",
			path);
	if (journal->masks.nr == 0)
		return remove_saved(path, err);
	HB_TRY(hb_output_open_guarded(&out, "--state", path, 0644, err));
	return hb_fields_commit(&out, journal_fields, journal, err);
}

int hb_journal_add(struct hb_journal *journal, const struct hb_knob *knob)
{
	HB_EACH(known, &journal->masks) {
		if (hb_is_same_knob(known, knob)) {
			known->cpus = knob->cpus;
			return 0;
		}
	}
	return HB_PUSH(&journal->masks, *knob);
}
