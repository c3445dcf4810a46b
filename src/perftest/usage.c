#include "perftest/usage.h"

#include "config.h"

static const char *argument_in(const struct flag *flag, const struct tool *tool)
{
    if (flag->id == FLAG_CONNECTION && tool->op != OP_SEND)
        return tool->op == OP_WRITE  ? "RC/UC/XRC/DC/SRD"
               : tool->op == OP_READ ? "RC/XRC/DC/SRD"
                                     : "RC/XRC/DC";
    if (flag->id == FLAG_OUTPUT)
        return tool->test == TEST_BW ? "bandwidth/message_rate" : "latency";
    return flag->argument;
}

void usage_print(const struct tool *tool, FILE *out)
{
    fprintf(out,
            "Usage:\n  %s [OPTION...]         be the server for one run\n  %s [OPTION...] <host>  run "
            "against that server\n\nOptions:\n",
            tool->name, tool->name);
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (flag->id == FLAG_REFUSED || flag->id == FLAG_IGNORED || !flag->help || !flag_suits(flag, tool))
            continue;
        if (flag->letter)
            fprintf(out, "  -%c, --%s", flag->letter, flag->name);
        else
            fprintf(out, "      --%s", flag->name);
        if (flag->argument)
            fprintf(out, "=<%s>", argument_in(flag, tool));
        fprintf(out, "  %s\n", flag->help);
    }
    fputs("\nThis is " PACKAGE_STRING
          ", and the other end must be rdmabench too. See rdmabench-perftest(7).\n",
          out);
}

static const char *treatment_of(const struct flag *flag)
{
    if (flag->id == FLAG_REFUSED)
        return "refused";
    if (flag->id == FLAG_IGNORED)
        return "ignored";
    return flag->id == FLAG_ACCEPTED ? "accepted" : "applied";
}

void usage_list(FILE *out)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        fprintf(out, "%-8s --%s", treatment_of(flag), flag->name);
        if (flag->letter)
            fprintf(out, " -%c", flag->letter);
        fputc('\n', out);
    }
}
