// A simulated ADC and DAC for MARTe2, which time what lies between them as tactum's `execution` does.
// After Cycles cycles the DAC prints the median in nanoseconds, and ends the process.

#include <algorithm>
#include <cstdio>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <vector>

#include "MemoryDataSourceI.h"

using namespace MARTe;

namespace {

const int64 SECOND = 1000000000;
int64 woke;

int64 Now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

class Converter : public MemoryDataSourceI {
public:
    virtual const char8 *GetBrokerName(StructuredDataI &, const SignalDirection direction) {
        return direction == InputSignals ? "MemoryMapSynchronisedInputBroker" : "MemoryMapSynchronisedOutputBroker";
    }

    virtual bool PrepareNextState(const char8 *const, const char8 *const) {
        return true;
    }
};

}

class Adc : public Converter {
public:
    CLASS_REGISTER_DECLARATION()

    Adc() : period(0), due(0), scans(0) {}

    virtual bool Initialise(StructuredDataI &data) {
        return Converter::Initialise(data) && data.Read("Nanoseconds", period);
    }

    virtual bool Synchronise() {
        if (due == 0) {
            const sched_param priority = {80};
            if (sched_setscheduler(0, SCHED_FIFO, &priority) != 0 || mlockall(MCL_CURRENT) != 0) {
                perror("real time");
                _exit(1);
            }
            due = Now();
        }
        for (const int64 now = Now(); due <= now; due += period) {
            scans++;
        }
        const timespec until = {due / SECOND, due % SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        woke = Now();
        float64 *samples = reinterpret_cast<float64 *>(memory);
        for (int channel = 0; channel < 4; channel++) {
            const float64 turns = 1e-9 * period * scans * (channel + 1) + 0.75;
            samples[channel] = __builtin_fabs(4.0 * (turns - static_cast<int64>(turns)) - 2.0) - 1.0;
        }
        return true;
    }

private:
    int64 period, due, scans;
};

class Dac : public Converter {
public:
    CLASS_REGISTER_DECLARATION()

    Dac() : written(0) {}

    virtual bool Initialise(StructuredDataI &data) {
        uint32 cycles = 0;
        const bool ok = Converter::Initialise(data) && data.Read("Cycles", cycles);
        times.resize(cycles);
        return ok;
    }

    virtual bool Synchronise() {
        const int64 time = Now() - woke;
        times[written++] = time;
        if (written == times.size()) {
            std::sort(times.begin(), times.end());
            printf("\nmedian %lld\n", static_cast<long long>(times[written / 2]));
            fflush(stdout);
            _exit(0);
        }
        return true;
    }

private:
    std::vector<int64> times;
    size_t written;
};

CLASS_REGISTER(Adc, "1.0")
CLASS_REGISTER(Dac, "1.0")
