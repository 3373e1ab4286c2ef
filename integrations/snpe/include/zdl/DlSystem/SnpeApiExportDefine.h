/* Marks what libSNPE exports, and gives it C linkage. */
#ifndef STAFFA_SNPE_API_EXPORT_DEFINE_H
#define STAFFA_SNPE_API_EXPORT_DEFINE_H

#if !defined(_WIN32)
#define STAFFA_SNPE_EXPORT __attribute__((visibility("default")))
#elif defined(STAFFA_BUILDING_SNPE)
#define STAFFA_SNPE_EXPORT __declspec(dllexport)
#else
#define STAFFA_SNPE_EXPORT __declspec(dllimport)
#endif

#ifdef __cplusplus
#define SNPE_API extern "C" STAFFA_SNPE_EXPORT
#else
#define SNPE_API STAFFA_SNPE_EXPORT
#endif

#endif
