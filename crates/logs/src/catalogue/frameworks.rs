//! RCCL, PyTorch, ROCm's libraries, and the programs that pass on a HIP error in their own words.

messages! {
    "rccl.advice" ["NCCL WARN"] NoGpuFault Echo ADVICE
        r#"NCCL WARN (?:Missing "|NUMA auto balancing)"#;
    "torch.watchdog_timeout" ["operation timeout", "Timeout at NCCL"] CollectiveTimeout Report COLLECTIVE_TIMEOUT
        r"(?:Rank (?<rank>\d+)\] )?(?:Watchdog caught collective operation timeout|Timeout at NCCL work)";
    "torch.watchdog_failure" ["detected by watchdog"] CollectiveTimeout Echo COLLECTIVE_TIMEOUT
        r"(?:Rank (?<rank>\d+)\] )?(?:failure|Exception \(either an error or timeout\)) detected by watchdog";
    "rccl.hip_failure" ["NCCL WARN"] CollectiveError Call COLLECTIVE_ERROR
        r"NCCL WARN .*?(?:(?:Cuda|HIP) failure|hipIpc\w+ failed)(?<error>.*)";
    "rccl.no_memory" ["NCCL WARN"] OutOfMemory Call NO_MEMORY
        r"Failed to CUDA (?:calloc|malloc)(?: async)? \d+ bytes";
    "rccl.failure" ["NCCL WARN"] CollectiveError Call COLLECTIVE_ERROR
        r"Duplicate GPU detected|failed to extend \S+ to \d+ bytes|Error while (?:creating|attaching to) shared memory|Got completion (?:from peer|with error)|Connect to \S+ failed|Connection closed by remote peer"
        unless r"(?i)retrying";
    "rccl.unwound" ["NCCL WARN"] CollectiveError Call COLLECTIVE_ERROR
        r"NCCL WARN " then crate::blocks::unwinding;
    // Sockets unwind in healthy runs too. An error that gets this far up fails the call.
    "rccl.frame" ["init.cc:", "transport.cc:", "group.cc:", "enqueue.cc:"] CollectiveError Echo COLLECTIVE_ERROR
        r"NCCL INFO \S*\b(?:init|transport|group|enqueue)\.cc:\d+ -> [1-6]\b";
    "rccl.result_name" ["ncclUnhandled", "ncclSystemError", "ncclInternalError", "ncclInvalid", "ncclRemoteError"] CollectiveError Call COLLECTIVE_ERROR
        r"\bnccl(?:Unhandled\w+|SystemError|InternalError|Invalid\w+|RemoteError): [A-Z]";
    "rccl.result" ["NCCL error", "NCCL failure", "RCCL error", "RCCL failure", "NCCL Error"] CollectiveError Call COLLECTIVE_ERROR
        r"[NR]CCL (?:error in: |[Ee]rror(?: \d+)?: \w|failure \S+:\d+|error \S+:\d+)(?<error>.*)";
    "rccl.result_text" ["with NCCL_DEBUG=", "the NCCL developers", "remote process exited"] CollectiveError Call COLLECTIVE_ERROR
        r"(?:unhandled \w+ error|invalid \w+) \(run with NCCL_DEBUG=(?<error>.*)|report this issue to the NCCL developers|remote process exited or there was a network error";

    "app.retry" ["an out of memory", "pinned memory"] NoGpuFault Echo RETRIED
        r"[Rr]an out of memory.*(?:retrying|this is not a failure)|failed to allocate .* of pinned memory";
    "torch.out_of_memory" ["ut of memory", "OutOfMemoryError"] OutOfMemory Call NO_MEMORY
        r"(?:HIP|CUDA) out of memory|torch\.(?:cuda\.)?OutOfMemoryError: ";
    "xla.out_of_memory" ["RESOURCE_EXHAUSTED", "OOM when allocating"] OutOfMemory Call NO_MEMORY
        r"RESOURCE_EXHAUSTED: .*(?:Out of memory|(?i:failed to allocate))|OOM when allocating tensor"
        unless r"allocator cpu|device:CPU";
    "library.out_of_memory" ["ALLOC_FAILED", "status_memory_error", "StatusAllocFailed", "allocate ROCm", "OutOfMemoryError"] OutOfMemory Call NO_MEMORY
        r"(?:HIP|CU)\w+_ALLOC_FAILED|roc\w+_status_memory_error|miopenStatusAllocFailed|(?:failed|unable) to allocate ROCm\d+ buffer|cupy\S*OutOfMemoryError: ";
    "blas.no_library" ["TensileLibrary", "Tensile host", "Tensile library"] MissingCodeObject Call NO_LIBRARY
        r"(?:Cannot read|Could not load) .*TensileLibrary|Could not initialize Tensile (?:host|library)";

    // Texts that only a GPU runtime returns count wherever they stand.
    "app.error_text" [
        "illegal memory access", "assert triggered", "invalid device function", "kernel image is",
        "invalid kernel file", "object initialization failed", "uncorrectable ECC error",
        "launch timed out", "unspecified launch failure", "no ROCm-capable device",
        "in the present state", "too many resources req"
    ] RuntimeAbort Call FAILED_CALL
        r"(?<error>illegal memory access was encountered|device-side assert triggered|invalid device function|no kernel image is available|device kernel image is invalid|invalid kernel file|shared object initialization failed|uncorrectable ECC error encountered|launch timed out and was|unspecified launch failure|no ROCm-capable device is detected|cannot be performed in the present state|too many resources requested for launch)";
    "app.error_name" [
        "ErrorIllegalAddress", "hipErrorAssert", "ErrorECCNot", "ErrorLaunch", "hipErrorOutOfMem",
        "hipErrorMemoryAlloc", "hipErrorInvalid", "hipErrorNoBinary", "hipErrorSharedObj",
        "hipErrorNoDevice", "hipErrorIllegalState", "HIP_ERROR_", "ROCM_ERROR_"
    ] RuntimeAbort Call FAILED_CALL
        r"\b(?<error>(?:hipError|HIP_ERROR_|ROCM_ERROR_)(?:IllegalAddress|ILLEGAL_ADDRESS|Assert|ECCNotCorrectable|Launch\w+|OutOfMemory|OUT_OF_MEMORY|MemoryAllocation|InvalidDeviceFunction|InvalidImage|InvalidKernelFile|NoBinaryForG\w+|SharedObjectInitFailed|NoDevice|IllegalState))\b"
        unless r": Returned hipError|hipGetError(?:String|Name) \( ";
    "app.failed_allocation" ["ut of memory", "ailed to allocate", "available to allocate"] OutOfMemory Call NO_MEMORY
        r"(?i)(?:\bhip|\bcuda|\brocm|gpu|vram|device|\.hip\b).*\bout of memory|: out of memory.*(?:\.hip\b|\.cu\b|\bhip|\bgpu)|failed to allocate .*(?:(?:from|on) (?:the )?(?:device|gpu)|(?:device|gpu) memory)|\bHIP\w* memory space failed to allocate|Memory not available to allocate buffer"
        unless r"(?i)(?:hip|cuda)(?:Host|MallocHost)|Killed process|\b(?:if|may|might|could|can|avoid|prevent|risk|case of)\b[^:]*out of memory";
    "app.error_number" ["HIP:", "hipError_t(", "HIP error", "HIP Error", "Error [HIP]", "== hipSuccess ("] RuntimeAbort Call FAILED_CALL
        r"(?:code = HIP:|== hipSuccess \(|hipError_t\(|HIP [Ee]rror(?: code)?:? |Error \[HIP\]:\s*Code: )(?<code>[1-9]\d*)\b";
    "app.failed_call" ["HIP error", "HIP Error", "ROCm error", "CUDA error", "HIP failure", "HIP runtime error", "Error [HIP]"] RuntimeAbort Call FAILED_CALL
        r"(?:HIP|ROCm|CUDA) (?:runtime )?(?:[Ee]rror|failure)(?: \d+)?(?::| at | in | '| \S+:\d+ ')(?<error>.*\w.*)|Error \[HIP\]:"
        unless r"(?i)error:? '?(?:no error|hipSuccess|0\b)";
    "torch.no_device" ["No HIP GPUs"] RuntimeAbort Call NO_DEVICE
        r"Error: No HIP GPUs are available";
    "miopen.error" ["MIOpen Error", "miopenStatus", ": Error [Build", ": Error [Compile"] RuntimeAbort Call LIBRARY
        r"MIOpen Error: |MIOpen\S*: Error \[(?:Build|Compile)|miopenStatus(?:UnknownError|InternalError|BadParm|NotImplemented|NotInitialized|InvalidValue)";
    "miopen.workspace" ["IsEnoughWorkspace"] NoGpuFault Echo ADVICE
        r"Warning \[IsEnoughWorkspace\]";
    "library.error" ["rocBLAS error", "rocblaslt error", "BLAS_STATUS_", "to use hipBLASLt", "rocblas_status_"] RuntimeAbort Call LIBRARY
        r"roc(?:BLAS|blaslt) error|(?i:error|fail).*(?:BLAS_STATUS_[A-Z]|rocblas_status_(?:in|not_))|Error: Attempting to use hipBLASLt"
        unless r"STATUS_SUCCESS|Warning|Will attempt to recover";

    "library.mismatch" ["undefined symbol"] RuntimeAbort Call HOST_LINKING
        r"(?i:error).*lib(?:amdhip|hsa-|hip|roc|rccl|MIOpen)\S*: undefined symbol" unless r"(?i)warn";
    "app.other_error" ["HIP_ERROR_", "hipErrorInvalid", "hipErrorUnknown", "hipErrorNotSupp", "hipErrorNotInit", "hipErrorStreamCapt", "GPUassert"] RuntimeAbort Call FAILED_CALL
        r"(?i:fail|error\b).*\b(?:HIP_ERROR_|hipError)(?:Invalid|Unknown|NotSupported|NotInitialized|StreamCapture)|GPUassert: \w"
        unless r": Returned hipError|hipGetError(?:String|Name) \( ";

    "app.nan_loss" [" nan", "=nan", ":nan", "-nan", "NaN", "Nan", "NAN", "oss: inf", "oss=inf", "oss': inf", "oss is inf"] NanInfDivergence Call NOT_A_NUMBER
        r#"(?i)(?:loss\w*|perplexity|ppl)["']?\s*(?:[:=]|\sis\s|\s)\s*(?:tensor\()?["']?-?(?:nan|inf)\b|grad.?norm["']?\s*[:=]\s*["']?nan\b"#
        unless r"(?i)(?:best|min|lowest)\w*\W?\w*loss|\bif\b|skipping";
    "app.nan_tensor" [" nan", "`nan`", "NaN", "Nan", "NAN"] NanInfDivergence Call NOT_A_NUMBER
        r"(?i)\b(?:contains?|found|detected|encountered|returned|produced|with all|had|has)(?: either)?(?: `?inf`?(?:,| or))? `?nans?\b|\bnans?(?:(?: or |/)infs?)?(?: values?| loss)?(?: (?:was|were|is))? (?:detected|found|encountered|in (?:the )?(?:loss|output|grad|summary|tensor|input|logits|weights))"
        unless r"(?i)\b(?:no|not|if|whether|0)\b.{0,24}\bnan|\bnan.*[:=]\s*(?:false|0)\s*$|check(?:ing)? for";
}
