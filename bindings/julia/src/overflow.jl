# CUDA.jl's error for a kernel whose parameters do not fit. It is an ErrorException, so all that
# can be known of the kernel is in its text:
#
#     Kernel invocation uses too much parameter memory.
#     64.016 KiB exceeds the 31.996 KiB limit imposed by sm_89 / PTX v8.2.
#
#     Relevant parameters:
#       [1] x::NTuple{8192, UInt64} uses 64.000 KiB

const HEADLINE = "Kernel invocation uses too much parameter memory"
const AMOUNT = raw"(\d{1,9}(?:\.\d++)?)\s++(bytes?|[KMG]iB)"
const TOTAL = Regex(raw"\b" * AMOUNT * raw"\s+exceeds\s+the\s+" * AMOUNT *
                    raw"\s+limit\s+imposed\s+by\s+(sm_\w+)\s+/\s+PTX\s+v(\d+\.\d+)")
const ENTRY_START = r"(?:^|\s)\[\d+\]\s+(?=\S+::)"
const ENTRY = Regex(raw"^\s*(\S+?)::(.*?)\suses\s+" * AMOUNT, "s")
const NOT_LISTED = "(not listed)"
const WAYS_TO_SEE =
    "Paste the whole error, put `@params` before the call, or run it in `Culens.watch`."
const UNITS = Dict("byte" => 1, "bytes" => 1, "KiB" => 1 << 10, "MiB" => 1 << 20, "GiB" => 1 << 30)

# ptxas has the last word where CUDA.jl's own check passes. CUDA.jl keeps the PTX, and names it.
const PTXAS_COMPLAINT = r"uses too much parameter space|Kernel parameter size larger than"
const KEPT_PTX = r"file an issue and attach (.+\.ptx)"

"Three decimals of a KiB leave at most two sizes, and parameters seldom have an odd one."
function bytes_of(number::AbstractString, unit::AbstractString)
    bytes = parse(Float64, number) * UNITS[unit]
    even = 2 * round(Int, bytes / 2)
    unit == "KiB" && Base.format_bytes(even) == "$number KiB" ? even : round(Int, bytes)
end

"Without what a terminal, a logger or an editor adds."
cleaned(text::AbstractString) = replace(text, r"\e\[[\d;]*m|\r|\ufeff|^[┌│└] ?"m => "")

"A type that cannot be read back still has the size that the error gives it."
function entry_shape(entry::RegexMatch, known::KnownShapes, notes::Vector{String})
    text, size = replace(entry[2], '\n' => ""), bytes_of(entry[3], entry[4])
    reason = try
        shape = parameter_shape(parse_type(text), known)
        Base.format_bytes(shape.size) == Base.format_bytes(size) && return shape
        "in this session its type has $(shape.size) bytes"
    catch failure
        failure isa ArgumentError || rethrow()
        failure.msg
    end
    push!(notes, "$(entry[1]) is not broken down: $reason.")
    Shape(; name = text, kind = "opaque", size, align = gcd(size, 8))
end

"The list leaves out CUDA.jl's hidden argument. The total counts it, except in early versions."
function hidden_field(total::Int, fields::Vector{Field{Shape}}, known::KnownShapes)
    listed = sum(field -> field.shape.size, fields; init = 0)
    is_total(size) = Base.format_bytes(size) == Base.format_bytes(total)
    (listed > total || is_total(listed)) && return nothing
    state = kernel_state(known)
    !isnothing(state) && is_total(listed + state.shape.size) && return state
    size = total - listed
    name = size <= 16 ? "(kernel state)" : NOT_LISTED
    Field{Shape}(name, nothing, Shape(; kind = "opaque", size, align = gcd(size, 8)))
end

function overflow_layout(total, entries::Vector{RegexMatch}, options::Options)
    known, notes = KnownShapes(), String[]
    fields = Field{Shape}[Field{Shape}(x[1], nothing, entry_shape(x, known, notes))
                          for x in entries]
    target = target_of(options.arch, options.ptx)
    if !isnothing(total)
        hidden = hidden_field(bytes_of(total[1], total[2]), fields, known)
        isnothing(hidden) || pushfirst!(fields, hidden)
        any(field -> field.name == NOT_LISTED, fields) &&
            push!(notes, "The text leaves parameters out. $WAYS_TO_SEE")
        target = target_of(something(options.arch, total[5]), something(options.ptx, total[6]))
        if isnothing(options.arch) && isnothing(options.ptx)
            target["limit"] = bytes_of(total[3], total[4])
        end
    end
    kernel_layout("kernel", fields, target, options, notes)
end

function ptxas_layout(text::AbstractString, options::Options)
    kept = match(KEPT_PTX, text)
    !isnothing(kept) && isfile(kept[1]) ||
        throw(ArgumentError("this error of ptxas names no types, and its PTX is not here"))
    notes = ["ptxas names no types. `@params` shows the fields."]
    ask([command_words(options); abspath(kept[1])], UInt8[], notes)
end

function layout_of(pasted::AbstractString, options::Options)
    text = cleaned(pasted)
    occursin(PTXAS_COMPLAINT, text) && return ptxas_layout(text, options)
    total = match(TOTAL, text)
    matches = [match(ENTRY, part) for part in split(text, ENTRY_START)]
    entries = RegexMatch[entry for entry in matches if !isnothing(entry)]
    isnothing(total) && isempty(entries) || return overflow_layout(total, entries, options)
    occursin(HEADLINE, text) && throw(ArgumentError("this text gives no sizes. $WAYS_TO_SEE"))
    type_layout(parse_type(replace(strip(text), r"^[^\s{(:]*::" => "", '\n' => "")), options)
end

"The text of the error for too many parameters, wherever it is wrapped; or `nothing`."
overflow_text(failure) = nothing
overflow_text(failure::Union{LoadError,InitError}) = overflow_text(failure.error)
overflow_text(failure::CapturedException) = overflow_text(failure.ex)
overflow_text(failure::TaskFailedException) = overflow_text(failure.task.result)

function overflow_text(failure::CompositeException)
    texts = filter(!isnothing, map(overflow_text, failure.exceptions))
    isempty(texts) ? nothing : first(texts)
end

function overflow_text(failure::ErrorException)
    text = failure.msg
    occursin(HEADLINE, text) || occursin(PTXAS_COMPLAINT, text) ? text : nothing
end

function layout_of(failure::Exception, options::Options)
    text = overflow_text(failure)
    isnothing(text) && throw(ArgumentError("this error is not about parameters"))
    layout_of(text, options)
end

"Neither a missing command nor a faulty hook may hide the error that is being explained."
function harmlessly(action, complaint::String)
    try
        action()
    catch failure
        failure isa InterruptException && rethrow()
        @warn complaint exception = failure
        nothing
    end
end

"""
    Culens.watch(; on_failure = nothing, io = stderr, options...) do
        ...
    end

Runs the block, and returns its value. If it raises CUDA.jl's error for a kernel whose parameters
do not fit, prints that kernel's tree on `io`, calls `on_failure(error, layout)`, and rethrows.
`layout` is `nothing` if none could be made. Any other error passes in silence.

The options are those of [`params`](@ref).
"""
function watch(block; on_failure = nothing, io::IO = stderr, options...)
    settings = Options(; options...)
    try
        block()
    catch failure
        isnothing(overflow_text(failure)) && rethrow()
        layout = harmlessly(() -> layout_of(failure, settings), "Culens cannot show the parameters")
        isnothing(layout) || harmlessly(() -> println(io, layout), "Culens cannot print")
        isnothing(on_failure) ||
            harmlessly(() -> Base.invokelatest(on_failure, failure, layout), "on_failure failed")
        rethrow()
    end
end
