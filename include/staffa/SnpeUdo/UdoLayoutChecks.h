/* Holds the types of UdoBase.h, which includes this file, to the binary interface. */
#ifndef STAFFA_SNPE_UDO_LAYOUT_CHECKS_H
#define STAFFA_SNPE_UDO_LAYOUT_CHECKS_H

STAFFA_UDO_SIZE(ErrorType, 4, 4);
STAFFA_UDO_SIZE(DataType, 4, 4);
STAFFA_UDO_SIZE(TensorLayout, 4, 4);
STAFFA_UDO_SIZE(CoreType, 4, 4);
STAFFA_UDO_SIZE(ParamType, 4, 4);
STAFFA_UDO_SIZE(QuantizationType, 4, 4);

STAFFA_UDO_SIZE(Version, 12, 12);
STAFFA_UDO_AT(Version, minor, 4, 4);
STAFFA_UDO_AT(Version, teeny, 8, 8);

STAFFA_UDO_SIZE(LibVersion, 24, 24);
STAFFA_UDO_AT(LibVersion, apiVersion, 12, 12);

STAFFA_UDO_SIZE(Value, 4, 4);

STAFFA_UDO_SIZE(ScalarParam, 8, 8);
STAFFA_UDO_AT(ScalarParam, dataValue, 4, 4);

STAFFA_UDO_SIZE(TFQuantize, 8, 8);
STAFFA_UDO_AT(TFQuantize, maxValue, 4, 4);

STAFFA_UDO_SIZE(QuantizeParams, 12, 12);
STAFFA_UDO_AT(QuantizeParams, TFParams, 4, 4);

STAFFA_UDO_SIZE(PerCoreDatatype, 8, 8);
STAFFA_UDO_AT(PerCoreDatatype, dataType, 4, 4);

STAFFA_UDO_SIZE(TensorParam, 48, 36);
STAFFA_UDO_AT(TensorParam, currDimensions, 8, 4);
STAFFA_UDO_AT(TensorParam, quantizeParams, 16, 8);
STAFFA_UDO_AT(TensorParam, tensorRank, 28, 20);
STAFFA_UDO_AT(TensorParam, dataType, 32, 24);
STAFFA_UDO_AT(TensorParam, layout, 36, 28);
STAFFA_UDO_AT(TensorParam, tensorData, 40, 32);

STAFFA_UDO_SIZE(TensorInfo, 32, 16);
STAFFA_UDO_AT(TensorInfo, layout, 8, 4);
STAFFA_UDO_AT(TensorInfo, perCoreDatatype, 16, 8);
STAFFA_UDO_AT(TensorInfo, repeated, 24, 12);
STAFFA_UDO_AT(TensorInfo, isStatic, 25, 13);

STAFFA_UDO_SIZE(Param, 64, 44);
STAFFA_UDO_AT(Param, paramName, 8, 4);
STAFFA_UDO_AT(Param, stringParam, 16, 8);

STAFFA_UDO_SIZE(OpCoreInfo, 8, 8);
STAFFA_UDO_AT(OpCoreInfo, operationCalculationTypes, 4, 4);

STAFFA_UDO_SIZE(OperationInfo, 88, 48);
STAFFA_UDO_AT(OperationInfo, supportedByCores, 8, 4);
STAFFA_UDO_AT(OperationInfo, numOfStaticParams, 12, 8);
STAFFA_UDO_AT(OperationInfo, staticParams, 16, 12);
STAFFA_UDO_AT(OperationInfo, numOfInputs, 24, 16);
STAFFA_UDO_AT(OperationInfo, inputNames, 32, 20);
STAFFA_UDO_AT(OperationInfo, numOfOutputs, 40, 24);
STAFFA_UDO_AT(OperationInfo, outputNames, 48, 28);
STAFFA_UDO_AT(OperationInfo, numOfCoreInfo, 56, 32);
STAFFA_UDO_AT(OperationInfo, opPerCoreInfo, 64, 36);
STAFFA_UDO_AT(OperationInfo, inputInfos, 72, 40);
STAFFA_UDO_AT(OperationInfo, outputInfos, 80, 44);

STAFFA_UDO_SIZE(LibraryInfo, 16, 8);
STAFFA_UDO_AT(LibraryInfo, libraryName, 8, 4);

STAFFA_UDO_SIZE(RegInfo, 48, 28);
STAFFA_UDO_AT(RegInfo, supportedCoreTypes, 8, 4);
STAFFA_UDO_AT(RegInfo, numOfImplementationLib, 12, 8);
STAFFA_UDO_AT(RegInfo, implementationLib, 16, 12);
STAFFA_UDO_AT(RegInfo, operationsString, 24, 16);
STAFFA_UDO_AT(RegInfo, numOfOperations, 32, 20);
STAFFA_UDO_AT(RegInfo, operationsInfo, 40, 24);

STAFFA_UDO_SIZE(ImpInfo, 32, 16);
STAFFA_UDO_AT(ImpInfo, packageName, 8, 4);
STAFFA_UDO_AT(ImpInfo, operationsString, 16, 8);
STAFFA_UDO_AT(ImpInfo, numOfOperations, 24, 12);

STAFFA_UDO_SIZE(OpDefinition, 64, 32);
STAFFA_UDO_AT(OpDefinition, operationType, 8, 4);
STAFFA_UDO_AT(OpDefinition, numOfStaticParams, 16, 8);
STAFFA_UDO_AT(OpDefinition, staticParams, 24, 12);
STAFFA_UDO_AT(OpDefinition, numOfInputs, 32, 16);
STAFFA_UDO_AT(OpDefinition, inputs, 40, 20);
STAFFA_UDO_AT(OpDefinition, numOfOutputs, 48, 24);
STAFFA_UDO_AT(OpDefinition, outputs, 56, 28);

#endif
