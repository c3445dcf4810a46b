/* The secret that a client and a server share, and the MACs by which each proves that it holds it. */
#ifndef CTRL_KEY_H
#define CTRL_KEY_H

#include "config/point.h"
#include "util/error.h"

enum { KEY_SIZE = 32, CHALLENGE_SIZE = 32, PROOF_SIZE = 32 };

/* Where a pointer to one is NULL, there is no key. */
struct key {
    uint8_t bytes[KEY_SIZE];
};

/* A fresh key, for one run. */
bool key_generate(struct key *key, struct error *error);

/* The key is a hash of what the file holds, without a byte order mark and the white space around it. */
bool key_read(const char *path, struct key *key, struct error *error);

/* The random numbers of one connection, by side. */
struct challenges {
    uint8_t of[2][CHALLENGE_SIZE];
};

bool challenge_generate(uint8_t challenge[CHALLENGE_SIZE], struct error *error);

/* A proof holds for one side of one connection, so it can be neither replayed nor sent back. */
void key_prove(const struct key *key, enum side prover, const struct challenges *challenges,
               uint8_t proof[PROOF_SIZE]);
bool key_verify(const struct key *key, enum side prover, const struct challenges *challenges,
                const uint8_t *proof, size_t size);

#endif
