/* Stands in for the driver's libnvidia-ml.so.1. NVIDIA's own header checks its signatures, and
 * gives the constants. The simulator's first GPU is healthy. Its second is hot, and has errors. Its
 * third tells only its memory. */
#include <nvml.h>
#include <string.h>

static struct nvmlDevice_st {
  const char* bus_id;
} devices[] = {{"0000:3B:00.0"}, {"0000:3C:00.0"}, {"0000:3D:00.0"}};
static int started;

static int is_hot(nvmlDevice_t device) { return device == &devices[1]; }

static nvmlReturn_t told(nvmlDevice_t device) {
  return device == &devices[2] ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void) {
  started = 1;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* pciBusId, nvmlDevice_t* device) {
  if (!started) return NVML_ERROR_UNINITIALIZED;
  for (*device = devices; *device < devices + 3; ++*device) {
    if (strcmp((*device)->bus_id, pciBusId) == 0) return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  (void)device;
  *memory = (nvmlMemory_t){.total = 80000000000, .free = 77200000000, .used = 2800000000};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned int* temp) {
  *temp = is_hot(device) ? 91 : 54;
  return sensorType == NVML_TEMPERATURE_GPU ? told(device) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int* power) {
  *power = 412000;
  return told(device);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned int* limit) {
  *limit = 700000;
  return told(device);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t errorType,
                                         nvmlEccCounterType_t counterType,
                                         unsigned long long* eccCounts) {
  *eccCounts = errorType == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 7 : is_hot(device) ? 2 : 0;
  return counterType == NVML_VOLATILE_ECC ? told(device) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long* clocksEventReasons) {
  *clocksEventReasons =
      is_hot(device) ? nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksEventReasonSwPowerCap
                     : nvmlClocksEventReasonGpuIdle;
  return told(device);
}
