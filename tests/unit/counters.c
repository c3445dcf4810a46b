#include "scratch.h"

#include "util/text.h"
#include "verbs/port_counters.h"

#define NIC "class/infiniband/nic"

static void put(const char *name, const char *value)
{
    FILE *file = create_file(phrase(NIC "/ports/2/%s", name).text);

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

    counters_read(&reading, NIC, port, "");
    wanted.uncounted_ports = wanted.retransmits == UNSET;
    wanted.saturated_counters = wanted.link_errors == UNSET ? UNSET : 0;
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
    static const char *const files[] = {"rnr_naks_rcvd",     "rx_out_of_buffer", "to_retransmits",
                                        "seq_err_naks_rcvd", "rx_cnp_pkts",      "rx_ecn_marked_pkts"};

    for (size_t i = 0; i < COUNT_OF(files); i++)
        put(phrase("hw_counters/%s", files[i]).text, phrase("%d", 1 << i).text);
    put("hw_counters/oos_drop_count", "1000");
    expect_totals(2, known(1, 2, 4 + 8, 16 + 32, UNSET, UNSET));
}

TEST(ionic_counters_map_to_the_columns)
{
    static const char *const files[] = {"req_rx_rnr_retry_err", "resp_rx_outof_buf", "tx_rdma_ack_timeout",
                                        "req_rx_pkt_seq_err",   "rx_rdma_cnp_pkts",  "rx_rdma_ecn_pkts"};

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

static struct counters change_since(const struct counter_reading *before, const char *netdev)
{
    struct counter_reading after = {0};

    counters_read(&after, NIC, 2, netdev);
    return counters_change(&before->totals, &after.totals);
}

TEST(a_saturated_counter_is_counted_and_hides_no_other)
{
    struct counter_reading before = {0};

    put("counters/symbol_error", "65534");
    put("counters/port_rcv_errors", "10");
    put("counters/link_downed", "3");
    put("counters/port_xmit_wait", "4294967295");
    counters_read(&before, NIC, 2, "");
    assert_int_equal(change_since(&before, "").saturated_counters, 0);
    put("counters/symbol_error", "65535");
    assert_int_equal(change_since(&before, "").link_errors, 1);
    counters_read(&before, NIC, 2, "");
    put("counters/port_rcv_errors", "510");
    assert_int_equal(change_since(&before, "").link_errors, 500);
    assert_int_equal(change_since(&before, "").link_downs, 0);
    put("counters/link_downed", "5");

    const struct counters change = change_since(&before, "");

    assert_int_equal(change.link_errors, 502);
    assert_int_equal(change.link_downs, 2);
    assert_int_equal(change.saturated_counters, 1);
    assert_int_equal(change.transmit_wait, UNSET);
}

TEST(a_port_without_counters_shows_beside_one_that_has_them)
{
    struct counter_reading before = {0};

    counters_read(&before, NIC, 2, "");
    struct counters both = change_since(&before, "");
    put("hw_counters/packet_seq_err", "0");
    counters_read(&before, NIC, 2, "");
    const struct counters counted = change_since(&before, "");
    counters_add(&both, &counted);
    assert_int_equal(counted.uncounted_ports, 0);
    assert_int_equal(both.retransmits, 0);
    assert_int_equal(both.uncounted_ports, 1);
}

static void put_netdev(const char *name, const char *value)
{
    put(phrase("../../../../net/%s", name).text, value);
}

TEST(ethernet_errors_are_those_of_the_members_beneath_a_vlan_on_a_bond)
{
    struct counter_reading before = {0};

    put_netdev("bond0.7/lower_bond0", "");
    put_netdev("bond0.7/carrier_down_count", "0");
    put_netdev("bond0/lower_p0", "");
    put_netdev("bond0/lower_p1", "");
    put_netdev("p0/statistics/rx_crc_errors", "4");
    put_netdev("p1/carrier_down_count", "1");
    counters_read(&before, NIC, 2, "bond0.7");
    put_netdev("p0/statistics/rx_crc_errors", "34");
    put_netdev("p1/carrier_down_count", "2");
    assert_int_equal(change_since(&before, "bond0.7").link_errors, 31);
    assert_int_equal(change_since(&before, "bond0.7").link_downs, 1);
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

    counters_read(&reading, NIC, 2, "");
    assert_int_equal(reading.fresh_at, 0);
    put("hw_counters/lifespan", "12");
    counters_read(&reading, NIC, 2, "");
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
          SCRATCH_CASE(ionic_counters_map_to_the_columns),
          SCRATCH_CASE(a_saturated_counter_is_counted_and_hides_no_other),
          SCRATCH_CASE(a_port_without_counters_shows_beside_one_that_has_them),
          SCRATCH_CASE(ethernet_errors_are_those_of_the_members_beneath_a_vlan_on_a_bond),
          SCRATCH_CASE(a_counter_without_a_number_is_unknown),
          SCRATCH_CASE(only_a_cached_reading_delays_the_next), CASE(a_reset_or_missing_counter_has_no_change))
