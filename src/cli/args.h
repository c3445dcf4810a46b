/* Sorts the words of a command line into options and operands, and warns of values that are easily misread.
 */
#ifndef CLI_ARGS_H
#define CLI_ARGS_H

#include "cli/options.h"
#include "util/buffer.h"

/* An option as it was given. The line is that of a plan file, or 0. */
struct parsed_option {
    struct option_spec option;
    const char *value;
    int line;
};

/* Words sorted into options and operands. Both lists point into the words. */
struct arguments {
    struct buffer options, operands;
    bool wants_help, wants_all_help;
};

static inline size_t option_count(const struct arguments *arguments)
{
    return arguments->options.size / sizeof(struct parsed_option);
}

static inline const struct parsed_option *parsed_options_of(const struct arguments *arguments)
{
    return (const struct parsed_option *)arguments->options.data;
}

static inline size_t operand_count(const struct arguments *arguments)
{
    return arguments->operands.size / sizeof(const char *);
}

static inline const char *const *operands_of(const struct arguments *arguments)
{
    return (const char *const *)arguments->operands.data;
}

/* Adds to the arguments. The first word is skipped, as a program's name is. */
bool arguments_read(struct arguments *arguments, enum command command, int count, char *const *words,
                    int line, struct error *error);
void arguments_free(struct arguments *arguments);

/* Refuses an option with `one_list` that is given twice, since its first part would go unchecked. */
bool check_lists_are_whole(const struct arguments *arguments, struct error *error);

/* Both warn of what is valid, but probably not meant. The plan is the name of their file, or NULL. */
void warn_of_repeated_options(const struct parsed_option *options, size_t count, const char *plan);
void warn_of_ambiguous_values(const struct arguments *arguments, const char *plan);

#endif
