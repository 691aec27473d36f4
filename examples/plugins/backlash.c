/* A block: the play in a gear. Its output moves only when the input has taken up the gap. */
#include <math.h>
#include <tactum.h>

enum { WIDTH };

typedef struct {
    double position;
} gear;

static int reset(tactum_call *call) {
    gear *self = call->state;
    self->position = isnan(call->outputs[0]) ? 0 : call->outputs[0];
    return 0;
}

static int step(tactum_call *call) {
    gear *self = call->state;
    double input = call->inputs[0], half = call->parameters[WIDTH] / 2;
    if (self->position < input - half) self->position = input - half;
    if (self->position > input + half) self->position = input + half;
    call->outputs[0] = self->position;
    return 0;
}

static const tactum_type types[] = {{
    .name = "backlash",
    .summary = "The play in a gear.",
    .state_size = sizeof(gear),
    .inputs = (const tactum_signal[]){{.name = "input"}, {0}},
    .outputs = (const tactum_signal[]){{.name = ""}, {0}},
    .parameters = (const tactum_parameter[]){{.name = "width", .preset = NAN, .maximum = 100}, {0}},
    .reset = reset,
    .step = step,
}};
TACTUM_PLUGIN(types);
