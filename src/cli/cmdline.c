#include "cli/cmdline.h"

#include <stdlib.h>
#include <string.h>

/* Later layers override earlier ones: the top of a plan, a sweep in it, the command line. */
struct layer {
    const struct assignment *assignments;
    size_t count;
};

static struct layer layer_of(const struct form *form, const struct plan_section *section)
{
    return section->count
               ? (struct layer){assignments_of(&form->plan.arguments) + section->first, section->count}
               : (struct layer){0};
}

static bool is_a_length(const struct option_spec *option)
{
    return option->setting == SETTING_OF(iters) || option->setting == SETTING_OF(duration);
}

/* A count overrides an earlier layer's duration, and the other way round. */
static void forget_length(struct layer layer, struct sweep *sweep)
{
    for (size_t i = 0; i < layer.count; i++)
        if (is_a_length(&layer.assignments[i].option)) {
            sweep->axes[SETTING_OF(iters) - settings].count = 0;
            sweep->axes[SETTING_OF(duration) - settings].count = 0;
        }
}

static bool apply(struct layer layer, bool per_sweep, const char *plan, struct choices *choices,
                  struct error *error)
{
    if (per_sweep)
        forget_length(layer, &choices->study.sweep);
    for (size_t i = 0; i < layer.count; i++) {
        const struct assignment *given = &layer.assignments[i];

        if (option_is_per_sweep(&given->option) == per_sweep &&
            !option_apply(&given->option, given->value, choices, error)) {
            if (given->line)
                error_prefix(error, "%s: line %d: ", plan, given->line);
            return false;
        }
    }
    return true;
}

static bool keeps_its_place(const struct form *form, const struct plan_section *section, struct error *error)
{
    const struct layer layer = layer_of(form, section);

    for (size_t i = 0; i < layer.count; i++) {
        const struct assignment *given = &layer.assignments[i];
        const bool nests = !strcmp(given->option.name, "plan") || given->option.kind == OPTION_HELP;

        if (nests || (*section->name && !option_is_per_sweep(&given->option)))
            return fail(error, "%s: line %d: --%s %s", form->choices.plan, given->line, given->option.name,
                        nests ? "has no place in a plan"
                              : "holds for the whole run; move it above the first [name]");
    }
    return true;
}

static bool make_study(const struct form *form, const struct plan_section *top,
                       const struct plan_section *section, struct study *study, struct error *error)
{
    const struct layer typed = {assignments_of(&form->arguments), assignment_count(&form->arguments)};
    const char *plan = form->choices.plan;
    const int64_t own_test =
        form->command == COMMAND_MESH ? or_default(form->choices.mesh.test, TEST_BW) : form->command;
    struct choices choices = choices_defaults();

    choices.study.test = (enum test)or_default(section->test, or_default(top->test, own_test));
    text_copy(choices.study.name, sizeof choices.study.name, section->name);
    bool ok = keeps_its_place(form, section, error) &&
              apply(layer_of(form, top), true, plan, &choices, error) &&
              apply(layer_of(form, section), true, plan, &choices, error) &&
              apply(typed, true, plan, &choices, error);
    if (ok && !(ok = study_settle(&choices.study, error)) && *section->name)
        error_prefix(error, "%s: [%s]: ", plan, section->name);
    *study = choices.study;
    return ok;
}

static bool make_studies(struct form *form, const struct plan_section *top, struct error *error)
{
    const size_t named = section_count(&form->plan) > 1 ? section_count(&form->plan) - 1 : 0;
    size_t points = 0;

    if (!(form->studies = calloc(named + 1, sizeof *form->studies)))
        return out_of_memory(error);
    do {
        struct study *study = &form->studies[form->study_count++];

        if (!make_study(form, top, named ? top + form->study_count : top, study, error))
            return false;
        if ((points += study_size(study)) > MAX_POINTS)
            return fail(error, "%s has more than %d points in all, which is the limit", form->choices.plan,
                        MAX_POINTS);
    } while (form->study_count < named);
    return true;
}

static bool join_device_and_port(struct form *form, struct error *error)
{
    struct reach *reach = &form->choices.reach;

    if (form->choices.ib_port == UNSET)
        return true;
    if (strpbrk(reach->devices, ":,"))
        return fail(error, "--ib-port goes with one --device NAME; otherwise write each as NAME:PORT");
    text_append(form->device, sizeof form->device, "%s:%d", reach->devices, (int)form->choices.ib_port);
    reach->devices = form->device;
    return true;
}

static bool take_mesh_test(struct form *form, struct error *error)
{
    int64_t *test = &form->choices.mesh.test;

    if (form->command != COMMAND_MESH || !operand_count(&form->arguments))
        return true;
    const char *word = *operands_of(&form->arguments);
    const int64_t named = word_index(mesh_test_names, word);
    if (named == UNSET)
        return fail(error, "mesh takes bw or lat, not '%.80s'; the hosts come from the launcher", word);
    *test = or_default(*test, named);
    return *test == named || fail(error, "'mesh %s' and --test %s disagree", word, mesh_test_names[*test]);
}

bool form_settle(struct form *form, struct error *error)
{
    static const struct plan_section none = {"", 0, UNSET, 0, 0};
    const struct plan_section *top = section_count(&form->plan) ? sections_of(&form->plan) : &none;
    const struct layer typed = {assignments_of(&form->arguments), assignment_count(&form->arguments)};

    return keeps_its_place(form, top, error) &&
           apply(layer_of(form, top), false, form->choices.plan, &form->choices, error) &&
           apply(typed, false, "", &form->choices, error) && join_device_and_port(form, error) &&
           take_mesh_test(form, error) && (form->command > COMMAND_MESH || make_studies(form, top, error));
}

bool form_read(struct form *form, enum command command, int count, char *const *words, struct error *error)
{
    *form = (struct form){.command = command, .choices = choices_defaults()};
    if (!arguments_read(&form->arguments, command, count, words, 0, error))
        return false;
    if (form->arguments.wants_help)
        return true;
    for (size_t i = 0; i < assignment_count(&form->arguments); i++)
        if (!strcmp(assignments_of(&form->arguments)[i].option.name, "plan"))
            form->choices.plan = assignments_of(&form->arguments)[i].value;
    return (!form->choices.plan || plan_file_read(&form->plan, form->choices.plan, error)) &&
           form_settle(form, error);
}

void form_free(struct form *form)
{
    for (size_t i = 0; i < form->study_count; i++)
        sweep_free(&form->studies[i].sweep);
    free(form->studies);
    arguments_free(&form->arguments);
    plan_file_free(&form->plan);
}
