/* The main loop of a test's target: see Target in harness.py. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct request {
    const char *name;
    void (*obey)(long argument);
};

/* Each line of input is a request's name and, optionally, a number. `requests` ends with {0}. */
static inline int serve(const struct request *requests)
{
    char line[256];

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (puts("ready"); fgets(line, sizeof line, stdin); puts("done")) {
        const size_t length = strcspn(line, " \n");
        const long argument = strtol(line + length, NULL, 0);
        const struct request *request = requests;

        line[length] = 0;
        while (request->name && strcmp(request->name, line) != 0)
            request++;
        if (!request->name)
            abort();
        request->obey(argument);
    }
    return 0;
}
