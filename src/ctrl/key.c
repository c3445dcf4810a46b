/* Reads and makes keys, and proves them with libsodium's HMAC. */
#include "ctrl/key.h"

#include <ctype.h>
#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { SHORTEST_SECRET = 16, LONGEST_SECRET = 4096 };

_Static_assert(KEY_SIZE == crypto_auth_KEYBYTES && PROOF_SIZE == crypto_auth_BYTES, "sizes of crypto_auth");

static bool start_sodium(struct error *error)
{
    if (sodium_init() < 0)
        return fail(error, "libsodium cannot start");
    return true;
}

bool key_generate(struct key *key, struct error *error)
{
    if (!start_sodium(error))
        return false;
    crypto_auth_keygen(key->bytes);
    return true;
}

/* systemd and Kubernetes give a service its secrets as files that root owns and one group may read. */
static bool check_mode(FILE *file, const char *path, struct error *error)
{
    struct stat status;

    if (fstat(fileno(file), &status))
        return fail(error, "cannot read the key file %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail(error, "the key file %s is a folder", path);
    const mode_t forbidden = S_IROTH | S_IWOTH | S_IWGRP | (status.st_uid ? S_IRGRP : 0);
    if (status.st_mode & forbidden)
        return fail(error,
                    "the key file %s has mode %03o, so others can read or change it; run chmod 600 on it",
                    path, status.st_mode & 0777);
    return true;
}

static bool hash_secret(const uint8_t *secret, size_t size, const char *path, struct key *key,
                        struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    if (size > LONGEST_SECRET)
        return fail(error, "the key file %s is larger than %d bytes", path, LONGEST_SECRET);
    if (size >= strlen(byte_order_mark) && !memcmp(secret, byte_order_mark, strlen(byte_order_mark))) {
        secret += strlen(byte_order_mark);
        size -= strlen(byte_order_mark);
    }
    while (size && isspace(*secret)) {
        secret++;
        size--;
    }
    while (size && isspace(secret[size - 1]))
        size--;
    if (size < SHORTEST_SECRET)
        return fail(error,
                    "the key file %s holds %zu bytes, and a key needs at least %d; make one with: head -c 32 "
                    "/dev/urandom | base64",
                    path, size, SHORTEST_SECRET);
    crypto_generichash(key->bytes, KEY_SIZE, secret, size, NULL, 0);
    return true;
}

static bool read_secret(FILE *file, const char *path, struct key *key, struct error *error)
{
    uint8_t secret[LONGEST_SECRET + 1];
    const size_t size = fread(secret, 1, sizeof secret, file);
    bool ok = false;

    if (ferror(file))
        fail(error, "cannot read the key file %s: %s", path, strerror(errno));
    else
        ok = hash_secret(secret, size, path, key, error);
    sodium_memzero(secret, sizeof secret);
    return ok;
}

bool key_read(const char *path, struct key *key, struct error *error)
{
    if (!start_sodium(error))
        return false;
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot read the key file %s: %s", path, strerror(errno));
    const bool ok = check_mode(file, path, error) && read_secret(file, path, key, error);
    fclose(file);
    return ok;
}

bool challenge_generate(uint8_t challenge[CHALLENGE_SIZE], struct error *error)
{
    if (!start_sodium(error))
        return false;
    randombytes_buf(challenge, CHALLENGE_SIZE);
    return true;
}

void key_prove(const struct key *key, enum side prover, const struct challenges *challenges,
               uint8_t proof[PROOF_SIZE])
{
    static const char labels[2][16] = {[SIDE_CLIENT] = "rdmabenchclient", [SIDE_SERVER] = "rdmabenchserver"};
    uint8_t text[sizeof *labels + sizeof challenges->of];

    memcpy(text, labels[prover], sizeof *labels);
    memcpy(text + sizeof *labels, challenges->of, sizeof challenges->of);
    crypto_auth(proof, text, sizeof text, key->bytes);
}

bool key_verify(const struct key *key, enum side prover, const struct challenges *challenges,
                const uint8_t *proof, size_t size)
{
    uint8_t expected[PROOF_SIZE];

    key_prove(key, prover, challenges, expected);
    return size == PROOF_SIZE && !sodium_memcmp(proof, expected, PROOF_SIZE);
}
