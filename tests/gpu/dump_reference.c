/* Prints one launch's inputs and the CPU reference's result for them, for benchmark.py to confirm
 * with PyTorch: each tensor as raw float64, the inputs first. */
#include <sodium.h>
#include <stdio.h>

#include "kernels/builtin.h"
#include "kernels/element.h"

static void write_input(struct stream stream, enum dtype dtype, uint64_t elements) {
    SCOPED(free_indirect) uint8_t *bytes = allocate(elements, dtype_size(dtype));
    inputs_generate(stream, 0, elements * dtype_size(dtype), bytes);
    for (uint64_t i = 0; i < elements; i++)
        fwrite(&(double){element_value(dtype, bytes + i * dtype_size(dtype))}, sizeof(double), 1,
               stdout);
}

static void write_output(const struct reference *reference, const struct problem *problem,
                         uint64_t elements) {
    SCOPED(free_indirect) struct expectation *expected = allocate(elements, sizeof *expected);
    for (uint64_t i = 0; i < elements; i++) expected[i].index = i;
    reference_compute(reference, problem, expected, elements);
    for (uint64_t i = 0; i < elements; i++) fwrite(&expected[i].value, sizeof(double), 1, stdout);
}

static bool dump(const char *name, const char *case_text, struct error *err) {
    SCOPED(known_operation_free) struct known_operation known = {0};
    json_auto_t *object = axes_json_from_text(case_text, err);
    struct axes axes;
    if (!object || !axes_field.read(NULL, object, &axes, err) ||
        !operation_by_name(name, &known, err) ||
        !operation_check_case(&known.operation, &axes, err))
        return false;
    struct problem problem =
        operation_problem(&known, &axes, &(struct launch_id){.seed = digest_random()});
    for (size_t i = 0; i < known.operation.tensor_count; i++) {
        const struct tensor *tensor = &known.operation.tensors[i];
        uint64_t elements;
        if (!tensor_elements(tensor, &axes, &elements, err)) return false;
        if (tensor->is_output)
            write_output(known.builtin->reference, &problem, elements);
        else
            write_input(problem.inputs[i], tensor->dtype, elements);
    }
    return true;
}

int main(int argc, char **argv) {
    struct error err = {.message = "usage: dump_reference OPERATION AXIS=N,..."};
    if (argc == 3 && sodium_init() >= 0 && dump(argv[1], argv[2], &err)) return 0;
    fprintf(stderr, "%s\n", err.message);
    return 2;
}
