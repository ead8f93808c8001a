/* Seeded properties of the replay's graph. Times repeat often, so that links form cycles. */
#include "analyze/replay/graph.h"
#include "dice.h"
#include "unit.h"

#define NR_SEEDS 300
#define NR_LINES 4
#define NR_LINKS 60
#define NR_TIMES 25
#define NR_ACCOUNTS 6
#define MAX_NODES (3 * NR_LINKS)

static void build(struct hb_graph *graph, uint64_t *dice)
{
	for (int i = 0; i < NR_LINKS; i++) {
		struct hb_point from = { roll(dice, NR_LINES),
					 INT64_C(100) * roll(dice, NR_TIMES) };
		struct hb_point to = { roll(dice, NR_LINES),
				       from.time_ns + INT64_C(100) * roll(dice, 3) };
		int64_t since_ns = to.time_ns - INT64_C(100) * roll(dice, 4);

		if (roll(dice, 2))
			assert_int_equal(hb_graph_add_link(graph, hb_slack_link(from, to, 50)), 0);
		else
			assert_int_equal(hb_graph_add_wait(graph, since_ns, 10,
							   hb_tight_link(from, to, HB_EDGE_OWN)),
					 0);
	}
	assert_int_equal(hb_graph_seal(graph), 0);
	for (uint32_t i = 0; i < graph->edges.nr; i++) {
		bool is_dropped = graph->nodes.items[graph->edges.items[i].from].line !=
					  graph->nodes.items[graph->edges.items[i].to].line &&
				  roll(dice, 4) == 0;
		struct hb_part part = { i, roll(dice, NR_ACCOUNTS),
					is_dropped ? HB_WHOLE_EDGE_NS : roll(dice, 150) };

		assert_int_equal(HB_PUSH(&graph->parts, part), 0);
	}
}

TEST(with_nothing_removed_every_point_keeps_its_time)
{
	for (uint64_t seed = 0; seed < NR_SEEDS; seed++) {
		const bool is_fixed[NR_ACCOUNTS] = { false };
		struct hb_graph graph = { 0 };
		int64_t times_ns[MAX_NODES];
		uint64_t dice = seed;

		build(&graph, &dice);
		hb_graph_retime(&graph, is_fixed, times_ns);
		for (size_t i = 0; i < graph.nodes.nr; i++)
			assert_int_equal(times_ns[i], graph.nodes.items[i].time_ns);
		hb_graph_free(&graph);
	}
}

TEST(removing_a_delay_never_makes_a_point_later)
{
	size_t nr_earlier = 0;

	for (uint64_t seed = 0; seed < NR_SEEDS; seed++) {
		bool is_fixed[NR_ACCOUNTS] = { false };
		struct hb_graph graph = { 0 };
		int64_t before_ns[MAX_NODES];
		int64_t after_ns[MAX_NODES];
		uint64_t dice = seed;

		build(&graph, &dice);
		for (int account = 0; account < NR_ACCOUNTS; account++) {
			hb_graph_retime(&graph, is_fixed, before_ns);
			is_fixed[account] = true;
			hb_graph_retime(&graph, is_fixed, after_ns);
			for (size_t i = 0; i < graph.nodes.nr; i++) {
				bool follows = i > 0 && graph.nodes.items[i - 1].line ==
								graph.nodes.items[i].line;

				assert_true(after_ns[i] <= before_ns[i]);
				assert_true(!follows || after_ns[i - 1] <= after_ns[i]);
				nr_earlier += after_ns[i] < before_ns[i];
			}
		}
		hb_graph_free(&graph);
	}
	assert_true(nr_earlier > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_nothing_removed_every_point_keeps_its_time),
		cmocka_unit_test(removing_a_delay_never_makes_a_point_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
