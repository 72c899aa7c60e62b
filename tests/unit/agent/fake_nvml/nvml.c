/*
 * Stands in for NVIDIA's library. FAKE_GPUS has a letter for each GPU, and without the variable no
 * driver is loaded:
 *
 *     A, H   two models                 h   an H that comes before all others on the PCI bus
 *     M      split into two MIG slices  -   may not be opened by the caller
 *     !      has fallen off the bus
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    GPU_IS_LOST = 15,
};

struct pci_info {
    char short_text[16];
    unsigned domain, bus, device, product, subsystem;
    char text[32];
};

static const char *gpus;
static const char SLICES[] = "0.2.";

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
    if (**device == '!')
        return GPU_IS_LOST;
    return **device == '-' ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetName(const char *device, char *name, unsigned size)
{
    int length = snprintf(name, size, "NVIDIA %c100", toupper(*device));
    return (unsigned)length < size ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetUUID(const char *device, char *uuid, unsigned size)
{
    int length = isdigit(*device)
                     ? snprintf(uuid, size, "MIG-%c", *device)
                     : snprintf(uuid, size, "GPU-ab%d00000-0000-0000-0000-000000000000",
                                (int)(device - gpus));
    return (unsigned)length < size ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetPciInfo_v3(const char *device, struct pci_info *info)
{
    *info = (struct pci_info){.domain = *device != 'h', .bus = (unsigned)(device - gpus)};
    return SUCCESS;
}

int nvmlDeviceGetMigMode(const char *device, unsigned *current, unsigned *pending)
{
    *current = *pending = *device == 'M';
    return *device == 'A' ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const char *device, unsigned *count)
{
    *count = *device == 'M' ? (unsigned)strlen(SLICES) : 0;
    return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const char *device, unsigned index, const char **slice)
{
    if (*device != 'M' || index >= strlen(SLICES))
        return INVALID_ARGUMENT;
    *slice = SLICES + index;
    return isdigit(**slice) ? SUCCESS : NOT_FOUND;
}
