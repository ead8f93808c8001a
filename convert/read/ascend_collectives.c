/* HCCL's collectives: their groups and sizes, and what the tasks on their planes waited for. */
#include "convert/read/ascend_import.h"
#include "core/text.h"

#include <ctype.h>

/* A smaller payload's time is mostly latency. */
#define LARGE_PAYLOAD_BYTES (256 << 10)
#define NOTIFY_BYTES 4
/* The device's clock ticks every 20 ns, and the two times are rounded apart. */
#define ROUNDING_NS 100

/* "hcom_allReduce__271_0_1" has the last digits of the group's id, then a count from the start. */
static struct hb_label name_group(const char *lane, const char *op)
{
	const char *name = hb_starts_with(lane, "Group ") ? lane + strlen("Group ") : "";
	int len = *name ? (int)(strrchr(lane, ' ') - name) : 0;
	const char *id = strstr(op, "__");

	/* Until 2025 a lane has only the group's index, which differs from rank to rank. */
	if (len > 0 && (int)hb_digits_at(name).len < len)
		return hb_label_of("%.*s", len, name);
	if (id && isdigit((unsigned char)id[2]))
		return hb_label_of("%.*s", (int)hb_digits_at(id + 2).len, id + 2);
	return hb_label_of("%.*s", (int)hb_max(len, 0), name);
}

int hb_ascend_add_collective(struct hb_ascend_import *import, int64_t count, const char *type)
{
	struct hb_profile *profile = import->profile;
	struct hb_collective entry = hb_collective_of(profile, HB_LAST(&profile->spans));

	entry.bytes = hb_buffer_bytes(count, type ? hb_element_bytes(type) : HB_UNKNOWN);
	return HB_PUSH(&profile->collectives, entry);
}

int hb_ascend_add_part(struct hb_ascend_import *import, const char *type,
		       struct hb_ascend_part part)
{
	bool is_on_chip = strcmp(part.medium, "ON_CHIP") == 0;

	if (!strcmp(type, "Notify_Wait") || !strcmp(type, "Notify Wait"))
		part.kind = HB_ASCEND_PART_WAIT;
	else if (!strcmp(type, "RDMASend") && part.bytes > NOTIFY_BYTES)
		part.kind = HB_ASCEND_PART_RDMA;
	else if (!is_on_chip && (!strcmp(type, "Memcpy") || hb_starts_with(type, "Reduce")))
		part.kind = HB_ASCEND_PART_COPY;
	if (part.own_place < 0 || part.own_place >= HB_MAX_RANKS)
		part.own_place = HB_UNKNOWN;
	if (part.place < 0 || part.place >= HB_MAX_RANKS || part.place == part.own_place)
		part.place = HB_UNKNOWN;
	part.bytes = hb_min(hb_max(part.bytes, 0), INT64_C(1) << 40);
	return HB_PUSH(&import->parts, part);
}

static int compare_parts(const void *left, const void *right)
{
	const struct hb_ascend_part *a = left;
	const struct hb_ascend_part *b = right;

	if (a->lane != b->lane)
		return hb_compare(a->lane, b->lane);
	return a->range.start_ns != b->range.start_ns
		       ? hb_compare(a->range.start_ns, b->range.start_ns)
		       : hb_compare(a->range.end_ns, b->range.end_ns);
}

static int compare_planes(const void *left, const void *right)
{
	const struct hb_ascend_part *a = left;
	const struct hb_ascend_part *b = right;

	return a->plane != b->plane ? hb_compare(a->plane, b->plane) : compare_parts(a, b);
}

/* In the JSON, a group's planes are the rows after its own. In 2023 one row followed them all. */
static uint32_t owner_of(const struct hb_ascend_import *import, const struct hb_ascend_row *plane)
{
	const struct hb_ascend_row *best = NULL;

	HB_EACH(row, &import->rows) {
		if (row->group != plane->group ||
		    import->profile->lanes.items[row->lane].kind != HB_LANE_COLLECTIVES)
			continue;
		if (!best ||
		    (row->tid <= plane->tid && (row->tid > best->tid || best->tid > plane->tid)))
			best = row;
	}
	return best ? best->lane : HB_NONE;
}

static int place_parts(struct hb_ascend_import *import)
{
	struct hb_map owners = { 0 };
	int status = 0;

	HB_EACH(part, &import->parts) {
		uint32_t known = hb_map_get(&owners, part->row);

		if (known == HB_NONE) {
			known = owner_of(import, &import->rows.items[part->row]) + 1;
			status = status ? status : hb_map_put(&owners, part->row, known);
		}
		part->lane = known - 1;
	}
	hb_map_free(&owners);
	HB_SORT(&import->parts, compare_parts);
	return status;
}

struct parts {
	struct hb_ascend_part *items;
	size_t nr;
};

/* A send returns at once. Its data is on the way until the handshake after it ends. */
static size_t end_of_send(struct parts parts, size_t at, enum hb_pattern pattern)
{
	size_t nr_after = hb_is_point_to_point(pattern) ? 2 : 4;
	int64_t plane = parts.items[at].plane;

	for (; at + 1 < parts.nr && parts.items[at + 1].plane == plane && nr_after > 0; at++)
		nr_after -= parts.items[at + 1].kind != HB_ASCEND_PART_RDMA;
	return at;
}

static int add_traffic(struct hb_profile *profile, uint32_t group,
		       const struct hb_ascend_part *part)
{
	if (part->bytes < LARGE_PAYLOAD_BYTES || part->place == HB_UNKNOWN)
		return 0;
	HB_EACH(link, &profile->traffic) {
		if (link->group == group && link->place == part->place &&
		    strcmp(link->medium, part->medium) == 0) {
			link->bytes = hb_min(link->bytes + part->bytes, HB_MAX_TIME_NS);
			link->busy_ns =
				hb_min(link->busy_ns + hb_range_ns(part->range), HB_MAX_TIME_NS);
			return 0;
		}
	}
	return HB_PUSH(&profile->traffic,
		       (struct hb_traffic){ group, part->place, part->medium, part->bytes,
					    hb_range_ns(part->range) });
}

/* The vendor counts one plane, the first that deals with a peer. So it sees one peer's lateness. */
static int time_planes(struct hb_profile *profile, struct hb_collective *entry, struct parts parts)
{
	int64_t main_plane = HB_UNKNOWN;

	for (size_t i = 0; i < parts.nr; i++) {
		struct hb_ascend_part part = parts.items[i];

		if (part.kind == HB_ASCEND_PART_RDMA) {
			for (size_t end = end_of_send(parts, i, entry->pattern); i < end;) {
				part.range.end_ns = parts.items[++i].range.end_ns;
				if (parts.items[i].kind == HB_ASCEND_PART_RDMA)
					part.bytes = hb_min(part.bytes + parts.items[i].bytes,
							    HB_MAX_TIME_NS / 2);
			}
		}
		if (part.kind == HB_ASCEND_PART_OTHER)
			continue;
		/* At Level0 a database lists the tasks, but not what they are. */
		if (main_plane == HB_UNKNOWN) {
			main_plane = part.plane;
			entry->parts.transit_ns = entry->parts.wait_ns = 0;
		}

		int64_t *total_ns = part.kind == HB_ASCEND_PART_WAIT ? &entry->parts.wait_ns
								     : &entry->parts.transit_ns;
		if (part.plane == main_plane)
			*total_ns = hb_min(*total_ns + hb_range_ns(part.range), HB_MAX_TIME_NS);
		if (part.kind != HB_ASCEND_PART_WAIT)
			HB_TRY(add_traffic(profile, entry->group, &part));
	}
	return 0;
}

/* No data moves until every plane has heard from its peer. */
static void find_awaited(struct hb_collective *entry, const struct hb_span *span,
			 struct parts parts)
{
	const struct hb_ascend_part *last = NULL;
	int64_t moved_ns = span->end_ns;
	int64_t others_ns = HB_UNKNOWN;

	for (size_t i = 0; i < parts.nr; i++) {
		if (parts.items[i].kind >= HB_ASCEND_PART_COPY)
			moved_ns = hb_min(moved_ns, parts.items[i].range.start_ns);
	}
	for (size_t i = 0; i < parts.nr; i++) {
		const struct hb_ascend_part *part = &parts.items[i];

		if (part->kind != HB_ASCEND_PART_WAIT || part->place == HB_UNKNOWN ||
		    part->range.end_ns > moved_ns + ROUNDING_NS)
			continue;

		bool is_later = !last || part->range.end_ns > last->range.end_ns;
		if (last && last->place != part->place)
			others_ns = hb_max(others_ns, (is_later ? last : part)->range.end_ns);
		last = is_later ? part : last;
	}
	if (!last)
		return;
	entry->parts.peer_wait_ns =
		hb_max(hb_min(last->range.end_ns, span->end_ns) - span->start_ns, 0);
	entry->parts.awaited_place = last->place;
	if (others_ns != HB_UNKNOWN)
		entry->parts.margin_ns =
			hb_min(last->range.end_ns - others_ns, entry->parts.peer_wait_ns);
}

static void learn_places(struct hb_collective *entry, struct hb_group *group, struct parts parts,
			 int64_t *highest_place)
{
	for (size_t i = 0; i < parts.nr; i++) {
		const struct hb_ascend_part *part = &parts.items[i];

		if (part->place == HB_UNKNOWN)
			continue;
		if (group->own_place == HB_UNKNOWN)
			group->own_place = part->own_place;
		if (entry->pattern == HB_PATTERN_SEND || entry->pattern == HB_PATTERN_RECV)
			entry->peer_place = part->place;
		*highest_place = hb_max(*highest_place, hb_max(part->place, part->own_place));
	}
}

static struct parts parts_of(const struct hb_ascend_import *import, const struct hb_span *span,
			     struct hb_ascend_part *copies)
{
	const struct hb_ascend_part *all = import->parts.items;
	struct parts parts = { copies, 0 };
	size_t at = HB_COUNT_BEFORE(import->parts.nr, i,
				    all[i].lane != span->lane
					    ? all[i].lane < span->lane
					    : all[i].range.start_ns < span->start_ns - ROUNDING_NS);

	for (; at < import->parts.nr && all[at].lane == span->lane &&
	       all[at].range.end_ns <= span->end_ns + ROUNDING_NS;
	     at++)
		copies[parts.nr++] = all[at];
	HB_SORT(&parts, compare_planes);
	return parts;
}

static int describe_all(struct hb_ascend_import *import, struct hb_ascend_part *copies,
			int64_t *highest_places)
{
	struct hb_profile *profile = import->profile;

	HB_EACH(entry, &profile->collectives) {
		const struct hb_span *span = &profile->spans.items[entry->span];
		struct parts parts = parts_of(import, span, copies);

		if (parts.nr == 0)
			continue;
		learn_places(entry, &profile->groups.items[entry->group], parts,
			     &highest_places[entry->group]);
		find_awaited(entry, span, parts);
		HB_TRY(time_planes(profile, entry, parts));
	}
	return 0;
}

/* HCCL counts the elements of one member's share. */
static void scale_sizes(struct hb_profile *profile)
{
	HB_EACH(entry, &profile->collectives) {
		if (entry->pattern == HB_PATTERN_ALL_GATHER ||
		    entry->pattern == HB_PATTERN_REDUCE_SCATTER)
			entry->bytes = hb_buffer_bytes(profile->groups.items[entry->group].size,
						       entry->bytes);
	}
}

/* A rank of one server has every other as a peer. Beyond that, its peers do not show the size. */
static void infer_sizes(struct hb_profile *profile, const int64_t *highest_places)
{
	for (uint32_t i = 0; i < profile->groups.nr; i++) {
		int64_t nr_peers = 0;
		bool is_remote = false;

		HB_EACH(link, &profile->traffic) {
			nr_peers += link->group == i;
			is_remote |= link->group == i && strstr(link->medium, "ROCE");
		}
		if (profile->groups.items[i].size == HB_UNKNOWN && nr_peers > 0 &&
		    nr_peers == highest_places[i] && !is_remote)
			profile->groups.items[i].size = nr_peers + 1;
	}
}

int hb_ascend_list_collectives(struct hb_ascend_import *import)
{
	struct hb_profile *profile = import->profile;

	HB_TRY(hb_list_collectives(profile));
	HB_EACH(entry, &profile->collectives) {
		const struct hb_lane *lane =
			&profile->lanes.items[profile->spans.items[entry->span].lane];
		struct hb_label name = name_group(hb_names_text(&profile->names, lane->name),
						  hb_span_name(profile, entry->span));

		HB_TRY(hb_profile_group(profile, name.text, &entry->group));
	}
	HB_TRY(place_parts(import));

	struct hb_ascend_part *copies = calloc(import->parts.nr + 1, sizeof(*copies));
	int64_t *highest_places = calloc(profile->groups.nr + 1, sizeof(*highest_places));
	int status =
		copies && highest_places ? describe_all(import, copies, highest_places) : -ENOMEM;

	if (status == 0) {
		infer_sizes(profile, highest_places);
		scale_sizes(profile);
	}
	free(copies);
	free(highest_places);
	return status;
}
