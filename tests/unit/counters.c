#include "scratch.h"

#include "util/text.h"
#include "verbs/port_counters.h"

static void put(const char *name, const char *value)
{
    FILE *file = create_file(phrase("nic/ports/2/%s", name).text);

    fprintf(file, "%s\n", value);
    fclose(file);
}

static struct counters known(int64_t rnr_naks, int64_t out_of_buffer, int64_t retransmits, int64_t congestion,
                             int64_t link_errors, int64_t transmit_wait)
{
    struct counters counters = counters_unknown();

    counters.rnr_naks = rnr_naks;
    counters.out_of_buffer = out_of_buffer;
    counters.retransmits = retransmits;
    counters.congestion = congestion;
    counters.link_errors = link_errors;
    counters.transmit_wait = transmit_wait;
    return counters;
}

static void expect_totals(uint8_t port, struct counters wanted)
{
    struct counter_reading reading = {0};

    counters_read(&reading, "nic", port, "");
    assert_memory_equal(&reading.totals, &wanted, sizeof wanted);
}

TEST(rxe_counters_are_found_on_their_port)
{
    put("hw_counters/rcvd_rnr_err", "5000000000");
    put("hw_counters/send_rnr_err", "2");
    put("hw_counters/completer_retry_err", "0");
    put("hw_counters/retry_rnr_exceeded_err", "9");
    expect_totals(2, known(5000000000, 2, 0, UNSET, UNSET, UNSET));
    expect_totals(1, counters_unknown());
}

TEST(mlx5_counters_are_summed_by_meaning)
{
    static const char *const files[] = {
        "hw_counters/rnr_nak_retry_err",
        "hw_counters/out_of_buffer",
        "hw_counters/local_ack_timeout_err",
        "hw_counters/packet_seq_err",
        "hw_counters/rp_cnp_handled",
        "hw_counters/np_ecn_marked_roce_packets",
        "counters/symbol_error",
        "counters/port_rcv_errors",
        "counters/port_xmit_wait",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        put(files[i], phrase("%d", 1 << i).text);
    expect_totals(2, known(1, 2, 4 + 8, 16 + 32, 64 + 128, 256));
}

TEST(bnxt_re_counters_map_to_the_columns)
{
    static const char *const files[] = {"rnr_naks_rcvd",     "oos_drop_count", "to_retransmits",
                                        "seq_err_naks_rcvd", "rx_cnp_pkts",    "rx_ecn_marked_pkts"};

    for (size_t i = 0; i < COUNT_OF(files); i++)
        put(phrase("hw_counters/%s", files[i]).text, phrase("%d", 1 << i).text);
    expect_totals(2, known(1, 2, 4 + 8, 16 + 32, UNSET, UNSET));
}

TEST(irdma_cxgb4_and_efa_counters_map_to_the_columns)
{
    put("hw_counters/tcpRetransSegs", "1");
    put("../../hw_counters/ip4RetransSegs", "2");
    put("hw_counters/retrans_pkts", "4");
    put("hw_counters/cnpHandled", "8");
    put("hw_counters/RxECNMrkd", "16");
    expect_totals(2, known(UNSET, UNSET, 1 + 2 + 4, 8 + 16, UNSET, UNSET));
}

TEST(a_counter_stuck_at_its_maximum_is_unknown)
{
    put("counters/symbol_error", "65534");
    put("counters/link_downed", "1");
    put("counters/port_xmit_wait", "4294967296");
    expect_totals(2, known(UNSET, UNSET, UNSET, UNSET, 65535, INT64_C(4294967296)));
    put("counters/symbol_error", "65535");
    put("counters/port_xmit_wait", "4294967295");
    expect_totals(2, counters_unknown());
}

TEST(a_counter_without_a_number_is_unknown)
{
    put("counters/symbol_error", "N/A (no PMA)");
    put("counters/port_xmit_wait", "");
    expect_totals(2, counters_unknown());
}

TEST(only_a_cached_reading_delays_the_next)
{
    struct counter_reading reading = {0};

    counters_read(&reading, "nic", 2, "");
    assert_int_equal(reading.fresh_at, 0);
    put("hw_counters/lifespan", "12");
    counters_read(&reading, "nic", 2, "");
    assert_true(reading.fresh_at > 0);
}

TEST(a_reset_or_missing_counter_has_no_change)
{
    const struct counters before = known(5, 5, 5, UNSET, 5, UNSET), after = known(8, 5, 4, 7, UNSET, UNSET);
    const struct counters wanted = known(3, 0, UNSET, UNSET, UNSET, UNSET),
                          got = counters_change(&before, &after);

    assert_memory_equal(&got, &wanted, sizeof got);
}

RUN_CASES(SCRATCH_CASE(rxe_counters_are_found_on_their_port),
          SCRATCH_CASE(mlx5_counters_are_summed_by_meaning),
          SCRATCH_CASE(bnxt_re_counters_map_to_the_columns),
          SCRATCH_CASE(irdma_cxgb4_and_efa_counters_map_to_the_columns),
          SCRATCH_CASE(a_counter_stuck_at_its_maximum_is_unknown),
          SCRATCH_CASE(a_counter_without_a_number_is_unknown),
          SCRATCH_CASE(only_a_cached_reading_delays_the_next), CASE(a_reset_or_missing_counter_has_no_change))
