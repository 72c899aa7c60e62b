/*
 * Stands in for NVIDIA's library. FAKE_GPUS has a letter for each GPU: 'A' and 'H' are two models,
 * and '-' is one that the caller may not open. Without the variable, no driver is loaded.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NO_PERMISSION = 4,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
};

static const char *gpus;

int nvmlInit_v2(void)
{
    gpus = getenv("FAKE_GPUS");
    return gpus ? SUCCESS : DRIVER_NOT_LOADED;
}

int nvmlShutdown(void)
{
    gpus = NULL;
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    if (!gpus)
        return UNINITIALIZED;
    *count = (unsigned)strlen(gpus);
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **device)
{
    if (!gpus)
        return UNINITIALIZED;
    if (index >= strlen(gpus))
        return INVALID_ARGUMENT;
    *device = gpus + index;
    return **device == '-' ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetName(const char *device, char *name, unsigned size)
{
    int length = snprintf(name, size, "NVIDIA %c100", *device);
    return (unsigned)length < size ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetUUID(const char *device, char *uuid, unsigned size)
{
    int length =
        snprintf(uuid, size, "GPU-ab%d00000-0000-0000-0000-000000000000", (int)(device - gpus));
    return (unsigned)length < size ? SUCCESS : INSUFFICIENT_SIZE;
}
