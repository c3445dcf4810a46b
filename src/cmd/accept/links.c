/*
 * A path of several QPs can keep its rate though one of them crosses a bad link. So a path is searched when
 * it is bad and no port or host explains that, and also when it only had retransmissions or a slow QP.
 */
#include "cmd/accept/links.h"

#include "cmd/mesh/orders.h"
#include "config/test_sweep.h"
#include "launch/link.h"
#include "results/conclude/conclude.h"
#include "util/clock.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A search takes seconds, unless many labels are dead. */
#define LONGEST_SEARCH (120 * SECOND)

enum { SOFTWARE_FLOWS = 16, FAILURES_TO_GIVE_UP = 8 };

struct search_order {
    char source[NAME_SIZE], device[PORT_NAME_SIZE], address[NAME_SIZE];
    int64_t port, tcp, is_software, tos, sl;
};

struct search_answer {
    char finding[ERROR_SIZE]; /* empty if no label is bad */
};

static const struct tlv_field order_fields[] = {
    {TEXT_FIELD(search_order, source)},
    {TEXT_FIELD(search_order, device)},
    {TEXT_FIELD(search_order, address)},
    {NUMBER_FIELD(search_order, port, UINT16_MAX)},
    {NUMBER_FIELD(search_order, tcp, 1)},
    {NUMBER_FIELD(search_order, is_software, 1)},
    {NUMBER_FIELD(search_order, tos, UINT8_MAX), .optional = true},
    {NUMBER_FIELD(search_order, sl, UINT8_MAX), .optional = true},
    {0},
};

static const struct tlv_field answer_fields[] = {{TEXT_FIELD(search_answer, finding)}, {0}};

/* Where the rows cannot tell which of two ports is at fault, a link between them may be. */
static bool is_at_fault(const struct link_search *search, const struct mesh_map *map,
                        const struct mesh_finding *finding, uint32_t end)
{
    for (size_t i = 0; i < finding->cause_count; i++) {
        const struct mesh_part *part = &finding->causes[i].part;

        if (part->scope <= SCOPE_HOST && !finding->causes[i].has_rival && mesh_part_holds(map, part, end))
            return true;
    }
    return search->ranks->info[end].fault.status != STATUS_OK;
}

bool is_behind_bad_link(const struct link_search *search, const struct mesh_map *map, uint32_t end)
{
    const char *group = map->ends[end].group;

    for (const struct searched_path *done = search->searched; done < search->searched + search->count; done++)
        if (done->has_bad_link &&
            (!strcmp(map->ends[done->from].group, group) || !strcmp(map->ends[done->to].group, group)))
            return true;
    return false;
}

/* A port is searched from once, and a group until a link is found. */
static bool was_searched(const struct link_search *search, const struct mesh_map *map, uint32_t end)
{
    for (const struct searched_path *done = search->searched; done < search->searched + search->count; done++)
        if (done->from == end || done->to == end)
            return true;
    return is_behind_bad_link(search, map, end);
}

/* 0 for none. A path that failed comes late, since it may not even connect. */
static int suspicion_of(const struct mesh_map *map, const struct mesh_path *path)
{
    const struct mesh_end *from = &map->ends[path->from], *to = &map->ends[path->to];

    if (!strcmp(from->host, to->host) || (*from->group && !strcmp(from->group, to->group)))
        return 0;
    if (isnan(path->figure))
        return 2;
    if (path->is_lossy)
        return 5;
    if (path->has_retransmits)
        return 4;
    return path->figure < map->bounds[path - map->paths] ? 3 : path->has_slow_qp;
}

const struct mesh_path *link_search_next(const struct link_search *search, const struct mesh_map *map,
                                         const struct mesh_finding *finding)
{
    const struct mesh_path *best = NULL;
    int highest = 0;

    if (search->count == MAX_LINK_SEARCHES || !finding->measured || map->point.test == TEST_LAT)
        return NULL;
    for (const struct mesh_path *path = map->paths; path < map->paths + map->path_count; path++) {
        const int suspicion = suspicion_of(map, path);

        if (suspicion <= highest || is_at_fault(search, map, finding, path->from) ||
            is_at_fault(search, map, finding, path->to) || was_searched(search, map, path->from) ||
            was_searched(search, map, path->to))
            continue;
        highest = suspicion;
        best = path;
    }
    return best;
}

static bool take_answer(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    (void)member;
    return item_take(&answer, answer_fields, context, error);
}

static struct search_answer ask_sender(const struct link_search *search, const struct mesh_map *map,
                                       const struct mesh_path *path)
{
    const struct rank_info *from = &search->ranks->info[path->from], *to = &search->ranks->info[path->to];
    struct search_order order = {.port = to->port,
                                 .tcp = search->ranks->tcp,
                                 .is_software = from->is_software || to->is_software,
                                 .tos = map->point.tos,
                                 .sl = map->point.sl};
    struct search_answer answer = {""};
    struct buffer request = {0};

    text_copy(order.source, sizeof order.source, order.tcp ? "" : from->address);
    text_copy(order.device, sizeof order.device, from->port_name);
    text_copy(order.address, sizeof order.address, to->address);
    item_add(&request, order_fields, &order);
    job_order(search->job, from->member, ORDER_SEARCH_LINKS, &request);
    buffer_free(&request);
    job_collect(search->job, now_ns() + LONGEST_SEARCH, take_answer, &answer);
    return answer;
}

void link_search_run(struct link_search *search, const struct mesh_map *map,
                     const struct mesh_finding *finding, struct fleet *fleet)
{
    for (const struct mesh_path *path;
         !stop_requested() && (path = link_search_next(search, map, finding));) {
        const struct search_answer answer = ask_sender(search, map, path);
        char name[NAME_SIZE] = "";

        search->searched[search->count++] = (struct searched_path){path->from, path->to, *answer.finding};
        text_append(name, sizeof name, "%s>%s", mesh_end_name(map, path->from).text,
                    mesh_end_name(map, path->to).text);
        if (*answer.finding)
            add_problem(
                &(struct topic){fleet_rest(fleet), "traffic", "link", .device = name},
                (struct problem){
                    LEVEL_FAIL, "bad link",
                    "reseat or replace that link, and run this again, since it can hide other faults"},
                "%s", answer.finding);
    }
}

bool has_bad_link_between(const struct link_search *search, uint32_t a, uint32_t b)
{
    for (const struct searched_path *done = search->searched; done < search->searched + search->count; done++)
        if (done->has_bad_link && ((done->from == a && done->to == b) || (done->from == b && done->to == a)))
            return true;
    return false;
}

/* The member's side. */
struct label_runs {
    struct test_sweep test;
    struct path path;
    struct sweep_rows rows;
    int64_t deadline;
    bool has_figures;
};

static bool make_test(struct test_sweep *test, const struct search_order *order, struct error *error)
{
    /* A software device gets small messages, so that a label carries enough packets for its loss to show. */
    const struct {
        const struct setting *setting;
        int64_t value;
    } values[] = {
        {SETTING_OF(tos), order->tos},
        {SETTING_OF(sl), order->sl},
        {SETTING_OF(size), order->is_software ? 256 : UNSET},
        {SETTING_OF(depth), order->is_software ? 4 : UNSET},
        {SETTING_OF(events), order->is_software ? 1 : UNSET},
        {SETTING_OF(duration), order->is_software ? 300 * MILLISECOND : UNSET},
    };

    *test = (struct test_sweep){.kind = TEST_PATHS,
                                .repeat = UNSET,
                                .interval = UNSET,
                                .flows = order->is_software ? SOFTWARE_FLOWS : 0};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i].value != UNSET && !sweep_set(&test->sweep, values[i].setting, values[i].value, error))
            return false;
    return test_sweep_finalize(test, error);
}

/* False if no further run can show anything. */
static bool run_label(struct label_runs *runs, int64_t point_number)
{
    const struct point point = test_sweep_point(&runs->test, (size_t)point_number - 1, 0);
    struct path_group group = {.paths = (struct path *[]){&runs->path}, .count = 1, .point = &point};
    struct row *row = &runs->path.result.row;

    paths_prepare(&group);
    paths_start(&group, NEVER);
    paths_finish(&group);
    row->point_number = point_number;
    runs->has_figures |= row_has_traffic(row);
    return sweep_rows_add(&runs->rows, row) && row->status != STATUS_UNSUPPORTED && !runs->path.client.gone &&
           (runs->has_figures || point_number < FAILURES_TO_GIVE_UP) && !stop_requested() &&
           now_ns() < runs->deadline;
}

/* The answer's first two lines, as one. */
static void take_finding(const struct answer *answer, struct search_answer *out)
{
    const int headline = (int)strcspn(answer->text, "\n");
    const char *link = answer->text + headline + 1;

    text_append(out->finding, sizeof out->finding, "%.*s %.*s", headline, answer->text,
                (int)strcspn(link, "\n") - 1, link);
}

static void search_labels(struct label_runs *runs, struct search_answer *out)
{
    bool goes_on = true;

    for (size_t i = 0; goes_on && i < test_sweep_size(&runs->test); i++)
        goes_on = run_label(runs, (int64_t)i + 1);
    while (goes_on) {
        struct answers answers;
        const struct answer *answer = conclude(&runs->rows, &answers) && answers.count ? answers.list : NULL;

        goes_on = answer && answer->retests.count;
        if (answer && !goes_on && answer->bad_labels)
            take_finding(answer, out);
        for (size_t i = 0; goes_on && i < answer->retests.count; i++)
            goes_on = run_label(runs, answer->retests.items[i].point_number);
        answers_free(&answers);
    }
}

bool link_search_answer(struct job_task *task, const struct net_options *net, struct error *error)
{
    struct search_answer answer = {""};
    struct search_order order;

    if (!item_take(&task->request, order_fields, &order, error))
        return false;

    struct label_runs *runs = calloc(1, sizeof *runs);
    if (!runs)
        return out_of_memory(error);

    struct client *client = &runs->path.client;
    const bool ok = make_test(&runs->test, &order, error);

    client->to = (struct destination){.host = order.address,
                                      .port = (uint16_t)order.port,
                                      .tcp = order.tcp,
                                      .source = order.source,
                                      .device = order.device,
                                      .timeout = or_default(net->timeout, DEFAULT_TIMEOUT),
                                      .key = task->key};
    client->places[SIDE_CLIENT] =
        (struct placement){.device = order.device, .cpus = net->cpus, .gpu = "", .gid_index = net->gid_index};
    client->places[SIDE_SERVER] = (struct placement){.device = "", .cpus = "", .gpu = "", .gid_index = UNSET};
    runs->deadline = now_ns() + LONGEST_SEARCH;
    if (ok)
        search_labels(runs, &answer);
    item_add(&task->answer, answer_fields, &answer);
    client_close(client);
    sweep_rows_free(&runs->rows);
    sweep_free(&runs->test.sweep);
    free(runs);
    return ok;
}
