/* Reads each launcher's variables, and holds both sides of the handshake with rank 0. */
#include "launch/rendezvous.h"

#include "ctrl/over_tcp.h"
#include "launch/host_list.h"
#include "launch/pmix_client.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/addresses.h"

#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { SLURM_PORTS = 1000 };

#define CONNECT_WITHIN (2 * SECOND)
#define ANSWER_WITHIN (10 * SECOND)
#define FIRST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)

/* The names of a launcher's variables. */
struct launcher {
    const char *rank, *ranks, *local_rank;
};

/* One launcher may run inside another, and inherits its variables. So the inner ones come first. */
static const struct launcher launchers[] = {
    {.rank = "RANK", .ranks = "WORLD_SIZE", .local_rank = "LOCAL_RANK"},
    {.rank = "OMPI_COMM_WORLD_RANK",
     .ranks = "OMPI_COMM_WORLD_SIZE",
     .local_rank = "OMPI_COMM_WORLD_LOCAL_RANK"},
    {.rank = "PMI_RANK", .ranks = "PMI_SIZE", .local_rank = "MPI_LOCALRANKID"},
    {.rank = "SLURM_PROCID", .ranks = "SLURM_NTASKS", .local_rank = "SLURM_LOCALID"},
    {.rank = "JOB_COMPLETION_INDEX", .ranks = "WORLD_SIZE", .local_rank = "LOCAL_RANK"},
};

/* What tells one job from another. */
static const char *const job_name_variables[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT",
                                                 "TORCHELASTIC_RUN_ID"};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static int64_t number_in(const char *name)
{
    const char *text = variable(name);
    int64_t number;

    return text && parse_count(text, &number) ? number : UNSET;
}

static const struct launcher *find_launcher(void)
{
    for (const struct launcher *launcher = launchers; launcher < launchers + COUNT_OF(launchers); launcher++)
        if (variable(launcher->rank))
            return launcher;
    return launchers;
}

static bool is_under_pmix(const struct launch_options *options)
{
    return variable("PMIX_NAMESPACE") && !variable("TORCHELASTIC_RUN_ID") && !options->coordinator &&
           options->rank == UNSET && options->ranks == UNSET;
}

int64_t rendezvous_rank(const struct launch_options *options)
{
    if (is_under_pmix(options) && variable("PMIX_RANK"))
        return number_in("PMIX_RANK");
    return or_default(options->rank, number_in(find_launcher()->rank));
}

static bool take_number(const char *name, int64_t limit, int64_t *number, struct error *error)
{
    if (*number != UNSET || !variable(name))
        return true;
    *number = number_in(name);
    if (*number == UNSET || *number > limit)
        return fail(error, "%s is '%.40s', and should be a number up to %" PRId64, name, variable(name),
                    limit);
    return true;
}

/* HOST, HOST:PORT, [IPV6]:PORT, or an IPv6 address alone. */
static bool parse_coordinator(struct rendezvous *rendezvous, const char *text, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const bool has_port = colon && (colon == strchr(text, ':') || colon[-1] == ']');
    const size_t length = has_port ? (size_t)(colon - text) : strlen(text);

    if (!length || length >= HOST_SIZE || strchr(text, ',') ||
        (has_port && (!parse_count(colon + 1, &rendezvous->port) || rendezvous->port < 1 ||
                      rendezvous->port > UINT16_MAX)))
        return fail(error, "the coordinator is given as HOST or HOST:PORT, not '%.80s'", text);
    text_copy(rendezvous->addresses, length + 1, text);
    return true;
}

static const char *slurm_hosts(const struct rendezvous *rendezvous)
{
    static const char *const names[] = {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"};

    if (number_in("SLURM_PROCID") != rendezvous->rank || number_in("SLURM_NTASKS") != rendezvous->ranks)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (variable(names[i]))
            return variable(names[i]);
    return NULL;
}

/* Slurm puts task 0 on the first host. Jobs and steps that share that host get different ports. */
static bool take_slurm_coordinator(struct rendezvous *rendezvous, struct error *error)
{
    const int64_t job = max64(number_in("SLURM_JOB_ID"), 0), step = max64(number_in("SLURM_STEP_ID"), 0);
    struct host_list hosts = {0};
    const bool ok = host_list_read(&hosts, rendezvous->slurm_hosts, error);

    if (ok)
        text_copy(rendezvous->addresses, sizeof rendezvous->addresses, hosts.names[0]);
    else
        error_prefix(error, "Slurm's list of nodes: ");
    rendezvous->is_one_host = hosts.count == 1;
    if (rendezvous->is_one_host)
        text_copy(rendezvous->addresses, sizeof rendezvous->addresses, "127.0.0.1");
    host_list_free(&hosts);
    rendezvous->port = or_default(
        rendezvous->port, COORDINATOR_PORT + (job % SLURM_PORTS * 37 + step % SLURM_PORTS) % SLURM_PORTS);
    return ok;
}

static bool find_coordinator(struct rendezvous *rendezvous, const struct launch_options *options,
                             struct error *error)
{
    const char *named = options->coordinator ? options->coordinator : variable("MASTER_ADDR");
    const char *agent_store = variable("TORCHELASTIC_USE_AGENT_STORE");

    if (!take_number("MASTER_PORT", UINT16_MAX - 1, &rendezvous->port, error))
        return false;
    /* torchrun itself then listens on MASTER_PORT. */
    if (rendezvous->port != UNSET && agent_store && !strcmp(agent_store, "True"))
        rendezvous->port++;
    rendezvous->slurm_hosts = slurm_hosts(rendezvous);
    if (!named && rendezvous->slurm_hosts)
        return take_slurm_coordinator(rendezvous, error);
    if (!named)
        return fail(error, "nothing says where rank 0 runs; give --coordinator HOST, or set MASTER_ADDR");
    if (!parse_coordinator(rendezvous, named, error))
        return false;
    rendezvous->port = or_default(rendezvous->port, COORDINATOR_PORT);
    rendezvous->is_one_host =
        !strcmp(rendezvous->addresses, "localhost") || !strcmp(rendezvous->addresses, "127.0.0.1");
    return true;
}

static bool find_place(struct rendezvous *rendezvous, const struct launch_options *options,
                       struct error *error)
{
    const struct launcher *launcher = find_launcher();
    const char *environment = variable("ENVIRONMENT");
    const bool is_batch_script = !strcmp(launcher->rank, "SLURM_PROCID") && !variable("SLURM_STEP_ID") &&
                                 environment && !strcmp(environment, "BATCH");

    if (!take_number(launcher->rank, MAX_HOSTS - 1, &rendezvous->rank, error) ||
        !take_number(launcher->ranks, MAX_HOSTS, &rendezvous->ranks, error))
        return false;
    if (options->rank == UNSET &&
        !take_number(launcher->local_rank, MAX_HOSTS, &rendezvous->local_rank, error))
        return false;
    if (options->rank == UNSET && is_batch_script)
        return fail(error,
                    "this is the batch script, and not a task of the job; put srun before the command");
    if (rendezvous->rank == UNSET && rendezvous->ranks == UNSET && !options->coordinator)
        return fail(error, "name the hosts with --hosts 'node[01-16]', or start this under srun, mpirun or "
                           "torchrun, or with --rank, --ranks and --coordinator");
    if (rendezvous->rank == UNSET)
        return fail(error, "nothing says which rank this is; give --rank, or set RANK");
    if (rendezvous->ranks == UNSET)
        return fail(error, "nothing says how many ranks there are; give --ranks, or set WORLD_SIZE");
    if (rendezvous->rank >= rendezvous->ranks)
        return fail(error, "rank %" PRId64 " is not among %" PRId64 " ranks, which count from 0",
                    rendezvous->rank, rendezvous->ranks);
    return true;
}

static struct key key_mixed_with(const struct key *key, const void *data, size_t size)
{
    struct key mixed;

    crypto_generichash(mixed.bytes, sizeof mixed.bytes, data, size, key->bytes, sizeof key->bytes);
    return mixed;
}

static void make_secret_from_job_name(struct rendezvous *rendezvous)
{
    for (size_t i = 0; i < COUNT_OF(job_name_variables); i++) {
        const char *value = variable(job_name_variables[i]);

        rendezvous->secret = key_mixed_with(&rendezvous->secret, value, value ? strlen(value) : 0);
    }
    rendezvous->secret_is_guessable = true;
}

bool rendezvous_read(struct rendezvous *rendezvous, const struct launch_options *options,
                     const struct key *key, struct error *error)
{
    struct error no_pmix = {0};

    *rendezvous = (struct rendezvous){
        .rank = options->rank, .ranks = options->ranks, .local_rank = UNSET, .port = UNSET};
    rendezvous->uses_pmix = is_under_pmix(options) && pmix_client_load(&no_pmix);
    if (!rendezvous->uses_pmix &&
        (!find_place(rendezvous, options, error) || !find_coordinator(rendezvous, options, error))) {
        if (no_pmix.status != STATUS_OK)
            fail(error, "the launcher offers PMIx, but %.400s. Or give --coordinator HOST, where rank 0 runs",
                 no_pmix.text);
        return false;
    }
    if (key)
        rendezvous->secret = *key;
    else if (!rendezvous->uses_pmix)
        make_secret_from_job_name(rendezvous);
    return true;
}

bool rendezvous_join(struct rendezvous *rendezvous, int64_t deadline, struct error *error)
{
    struct pmix_place place;

    if (!rendezvous->uses_pmix)
        return true;
    if (!pmix_client_join(&place, deadline, error))
        return false;
    if (place.ranks > MAX_HOSTS)
        return fail(error, "a job takes up to %d ranks, not %u", MAX_HOSTS, place.ranks);
    rendezvous->rank = place.rank;
    rendezvous->ranks = place.ranks;
    rendezvous->local_rank = place.local_rank;
    rendezvous->is_one_host = place.local_ranks == place.ranks;
    return true;
}

/* What rank 0 publishes through PMIx. */
struct announcement {
    char addresses[sizeof((struct rendezvous *)0)->addresses];
    int64_t port;
    struct bytes token;
};

static const struct tlv_field announcement_fields[] = {
    {TEXT_FIELD(announcement, addresses)},
    {NUMBER_FIELD(announcement, port, UINT16_MAX)},
    {BYTES_FIELD(announcement, token)},
    {0},
};

/* With --key-file, a rank needs both that and the token. */
static void add_token(struct rendezvous *rendezvous, const uint8_t token[SALT_SIZE])
{
    rendezvous->secret = key_mixed_with(&rendezvous->secret, token, SALT_SIZE);
}

static bool is_reachable(const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        return false;
    if (entry->ifa_addr->sa_family != AF_INET6)
        return entry->ifa_addr->sa_family == AF_INET;
    const union address address = address_from(entry->ifa_addr);
    return !address_is_link_local(&address);
}

static void add_address(char *text, size_t size, const union address *address)
{
    if (strlen(text) + 2 * (size_t)NAME_SIZE <= size)
        text_append(text, size, "%s,", address_host(address).text);
}

static bool is_on_rdma_port(const union address *address, const struct rdma_address *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (address_same_host(&list[i].subnet.address, address))
            return true;
    return false;
}

/*
 * The fabric under test should not carry the verdict. So the host's name comes first, which usually stands
 * for the management network, and the addresses of RDMA ports come last.
 */
static void list_own_addresses(char *text, size_t size)
{
    struct rdma_address *rdma;
    const size_t rdma_count = addresses_list(&rdma);
    struct ifaddrs *all;

    if (getifaddrs(&all))
        all = NULL;
    text_append(text, size, "%s,", own_host_name().text);
    for (int wants_rdma = 0; wants_rdma <= 1; wants_rdma++)
        for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
            if (!is_reachable(entry))
                continue;
            const union address address = address_from(entry->ifa_addr);
            if (is_on_rdma_port(&address, rdma, rdma_count) == wants_rdma)
                add_address(text, size, &address);
        }
    freeifaddrs(all);
    free(rdma);
}

static bool announce(struct rendezvous *rendezvous, int64_t deadline, struct error *error)
{
    uint8_t token[SALT_SIZE];
    struct announcement announcement = {.port = rendezvous->port, .token = {token, sizeof token, false}};
    struct buffer value = {0};

    randombytes_buf(token, sizeof token);
    add_token(rendezvous, token);
    if (!rendezvous->is_one_host)
        list_own_addresses(announcement.addresses, sizeof announcement.addresses);
    text_append(announcement.addresses, sizeof announcement.addresses, "127.0.0.1");
    tlv_encode(&value, announcement_fields, &announcement);

    const bool ok =
        value.failed ? out_of_memory(error) : pmix_client_publish(buffer_bytes(&value), deadline, error);
    buffer_free(&value);
    return ok;
}

static bool read_announcement(struct rendezvous *rendezvous, int64_t deadline, struct error *error)
{
    struct announcement announcement;
    struct buffer value = {0};
    bool ok = pmix_client_look_up(&value, deadline, error) &&
              tlv_decode(buffer_bytes(&value), announcement_fields, &announcement, error);

    if (ok && announcement.token.size != SALT_SIZE)
        ok = protocol_error(error, "rank 0 has published no token");
    if (ok) {
        text_copy(rendezvous->addresses, sizeof rendezvous->addresses, announcement.addresses);
        rendezvous->port = announcement.port;
        add_token(rendezvous, announcement.token.data);
    }
    buffer_free(&value);
    pmix_client_leave();
    return ok;
}

bool rendezvous_listen(struct rendezvous *rendezvous, struct listener *listener, int64_t deadline,
                       struct error *error)
{
    const uint16_t port = (uint16_t)or_default(rendezvous->port, 0);

    if (!listener_open(listener, rendezvous->is_one_host ? "127.0.0.1" : "", port, true, error)) {
        error->text[strcspn(error->text, ";")] = '\0';
        error_prefix(error, "rank 0 ");
        text_append(error->text, sizeof error->text, "; give another port with --coordinator HOST:PORT");
        return false;
    }
    rendezvous->port = listener->port;
    if (!rendezvous->uses_pmix || announce(rendezvous, deadline, error))
        return true;
    listener_close(listener);
    return false;
}

static void send_at_once(int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

void rendezvous_challenge(struct link *link, struct challenges *challenges)
{
    send_at_once(link->to);
    link->limit = MAX_HANDSHAKE_MESSAGE;
    randombytes_buf(challenges->of[SIDE_SERVER], CHALLENGE_SIZE);
    link_send(link, LINK_CHALLENGE,
              (struct bytes){.data = challenges->of[SIDE_SERVER], .size = CHALLENGE_SIZE});
}

bool rendezvous_check(const struct rendezvous *rendezvous, struct challenges *challenges,
                      const union address *peer, const struct link_hello *hello, struct error *error)
{
    if (hello->challenge.size != CHALLENGE_SIZE)
        return protocol_error(error, "its hello has no challenge");
    memcpy(challenges->of[SIDE_CLIENT], hello->challenge.data, CHALLENGE_SIZE);
    if (rendezvous->secret_is_guessable && address_is_public(peer))
        return fail(error, "a rank at a public address needs --key-file, on every rank");
    if (!key_verify(&rendezvous->secret, SIDE_CLIENT, challenges, hello->proof.data, hello->proof.size))
        return fail(error, "it belongs to another job, or has another --key-file");
    if (hello->ranks != rendezvous->ranks || hello->rank >= rendezvous->ranks)
        return fail(error, "it is rank %" PRId64 " of %" PRId64 ", and this job has %" PRId64 " ranks",
                    hello->rank, hello->ranks, rendezvous->ranks);
    return true;
}

struct key rendezvous_job_key(const struct rendezvous *rendezvous, const uint8_t salt[SALT_SIZE])
{
    return key_mixed_with(&rendezvous->secret, salt, SALT_SIZE);
}

void rendezvous_welcome(const struct rendezvous *rendezvous, const struct challenges *challenges,
                        const uint8_t salt[SALT_SIZE], struct link *link)
{
    uint8_t body[SALT_SIZE + PROOF_SIZE];

    memcpy(body, salt, SALT_SIZE);
    key_prove(&rendezvous->secret, SIDE_SERVER, challenges, body + SALT_SIZE);
    link_send(link, LINK_WELCOME, (struct bytes){.data = body, .size = sizeof body});
    link->limit = MAX_LINK_MESSAGE;
}

/* The error's code is ERROR_REJECTED if calling again is of no use. */
static bool shake_hands(const struct rendezvous *rendezvous, struct link_hello hello, int64_t deadline,
                        struct link *link, struct key *key, struct error *error)
{
    struct challenges challenges;
    uint8_t proof[PROOF_SIZE];
    char reason[ERROR_SIZE];
    enum link_message type;
    struct bytes body;

    send_at_once(link->to);
    if (!link_await(link, min64(deadline, now_ns() + ANSWER_WITHIN), &type, &body) ||
        type != LINK_CHALLENGE || body.size != CHALLENGE_SIZE)
        return fail(error, "what listens there is not rdmabench's rank 0");
    memcpy(challenges.of[SIDE_SERVER], body.data, CHALLENGE_SIZE);
    randombytes_buf(challenges.of[SIDE_CLIENT], CHALLENGE_SIZE);
    key_prove(&rendezvous->secret, SIDE_CLIENT, &challenges, proof);
    hello.challenge = (struct bytes){.data = challenges.of[SIDE_CLIENT], .size = CHALLENGE_SIZE};
    hello.proof = (struct bytes){.data = proof, .size = sizeof proof};
    link_send_fields(link, LINK_HELLO, link_hello_fields, &hello);
    if (!link_await(link, deadline, &type, &body))
        return fail(error, "it does not answer");
    if (type == LINK_REFUSAL) {
        link_text(reason, sizeof reason, body);
        return fail_with(error, ERROR_REJECTED, "it refuses this rank: %.400s", reason);
    }

    const struct bytes salt = bytes_take(&body, SALT_SIZE);
    if (type != LINK_WELCOME ||
        !key_verify(&rendezvous->secret, SIDE_SERVER, &challenges, body.data, body.size))
        return fail_with(error, ERROR_REJECTED, "it does not hold this job's key");
    *key = rendezvous_job_key(rendezvous, salt.data);
    return true;
}

/* A pod's name is not known until the pod runs, so each call looks it up again. */
static bool call_host(const struct rendezvous *rendezvous, const char *host, const struct link_hello *hello,
                      int64_t deadline, struct link *link, struct key *key, struct error *error)
{
    struct address_list found;

    if (!address_lookup(host, (uint16_t)rendezvous->port, &found, error))
        return false;
    for (size_t i = 0; i < found.count; i++) {
        const int socket = tcp_connect(NULL, &found.addresses[i], now_ns() + CONNECT_WITHIN);

        if (socket < 0) {
            fail(error, "%s; check that rank 0 has started, and any firewall", strerror(errno));
            continue;
        }
        *link = link_on(socket, socket);
        if (shake_hands(rendezvous, *hello, deadline, link, key, error))
            return true;
        link_close(link);
        if (error->code == ERROR_REJECTED)
            break;
    }
    return false;
}

bool rendezvous_call(struct rendezvous *rendezvous, struct link_hello hello, int64_t deadline,
                     struct link *link, struct key *key, struct error *error)
{
    char addresses[sizeof rendezvous->addresses];

    hello.rank = rendezvous->rank;
    hello.ranks = rendezvous->ranks;
    hello.local_rank = rendezvous->local_rank;
    if (rendezvous->uses_pmix && !read_announcement(rendezvous, deadline, error))
        return false;
    *error = (struct error){0};
    for (int64_t pause = FIRST_PAUSE; !stop_requested(); pause = min64(2 * pause, LONGEST_PAUSE)) {
        text_copy(addresses, sizeof addresses, rendezvous->addresses);
        for (char *rest = addresses; rest && error->code != ERROR_REJECTED && !stop_requested();)
            if (call_host(rendezvous, strsep(&rest, ","), &hello, deadline, link, key, error))
                return true;
        if (error->code == ERROR_REJECTED || now_ns() + pause >= deadline) {
            error_prefix(error, "cannot join rank 0 at %.100s, port %" PRId64 ": ", rendezvous->addresses,
                         rendezvous->port);
            return false;
        }
        sleep_on_one(-1, 0, now_ns() + pause);
    }
    return interrupted(error);
}
