# Built-in functions that read no table and that sqlglot has no node for. A * stands for any text.
# Those of PostgreSQL include its usual extensions.
all: >-
  age bit_count cardinality current_setting date_part datepart element_at every gcd getdate hash
  isfinite json_array_length json_query json_valid json_value lcm mod now nullifzero octet_length
  percent_rank ratio_to_report row sha224 sha256 sha384 sha512 st_* sysdate timezone to_date to_json
  to_timestamp version zeroifnull
postgres: >-
  abbrev acosd area array_dims array_fill array_lower array_ndims array_positions array_replace
  array_sample array_shuffle array_to_json array_to_tsvector array_upper asind atan2d atand bool
  bound_box box broadcast center circle clock_timestamp col_description convert_from convert_to cosd
  cotd crypt currval datemultirange daterange diameter difference digest dmetaphone enum_first
  enum_last enum_range erf erfc family float4 float8 format_type gen_random_bytes gen_salt
  generate_subscripts get_byte has_*_privilege height hmac hostmask inet_merge inet_same_family int2
  int4 int4multirange int4range int8 int8multirange int8range is_normalized isempty json_agg_strict
  json_array_elements json_array_elements_text json_build_array json_build_object json_each
  json_each_text json_object_keys json_populate_record json_populate_recordset json_scalar
  json_serialize json_to_record json_to_recordset json_to_tsvector json_typeof jsonb_agg
  jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array
  jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text
  jsonb_insert jsonb_object jsonb_object_keys jsonb_path_* jsonb_populate_record
  jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls jsonb_to_record
  jsonb_to_recordset jsonb_to_tsvector jsonb_typeof line lower_inc lower_inf lseg make_timestamptz
  masklen metaphone min_scale multirange netmask network nextval num_nonnulls num_nulls numeric
  nummultirange numnode numrange obj_description overlaps parse_ident pg_* pgp_* phraseto_tsquery
  plainto_tsquery point polygon quote_ident quote_literal quote_nullable radius random_normal
  range_agg range_intersect_agg range_merge regexp_match regexp_matches regexp_split_to_array
  regexp_split_to_table row_to_json scale set_bit set_byte set_masklen setweight similarity sind
  statement_timestamp string_to_table strip tand text time_bucket timeofday to_ascii to_jsonb
  to_regclass to_tsquery to_tsvector transaction_timestamp trim_array trim_scale ts_delete ts_filter
  ts_headline ts_lexize ts_rank ts_rank_cd tsmultirange tsrange tstzmultirange tstzrange unaccent
  unistr upper_inc upper_inf uuid_generate_* uuidv4 uuidv7 websearch_to_tsquery width
  word_similarity xml_is_well_formed xmlagg xmlcomment xmlconcat xmlexists xpath xpath_exists
duckdb: >-
  *_grapheme add aggregate ago alias arbitrary arg_*_null* array_* bar base64 bin bit_position
  bitstring bitstring_agg cast_to_type century count_star current_localtime currval
  damerau_levenshtein date_sub datesub days_in_month decade divide entropy enum_* epoch_ns epoch_us
  equi_width_bins era error even favg fdiv fill fmod format_bytes from_binary from_json_strict fsum
  gamma generate_subscripts geomean geometric_mean get_current_timestamp getvariable grade_up
  greatest_common_divisor hamming histogram histogram_exact ilike_escape isoyear jaccard
  jaro_similarity json_* julian kahan_sum kurtosis_pop least_common_multiple lgamma like_escape
  list_* mad make_timestamp_ms make_timestamp_ns make_timestamptz map_* md5_number* mean microsecond
  millennium millisecond mismatches multiply nanosecond nextafter nextval nfc_normalize
  not_ilike_escape not_like_escape ord parse_dirname parse_dirpath parse_filename parse_path prefix
  product rank_dense regexp_escape regexp_split_to_array regexp_split_to_table reservoir_quantile
  round_even roundbankers row_to_json sem set_bit signbit strip_accents strlen struct_* subtract
  suffix sumkahan timezone_hour timezone_minute to_base to_centuries to_decades to_hours
  to_microseconds to_millennia to_milliseconds to_minutes to_months to_quarters to_seconds to_weeks
  to_years transaction_timestamp try_strptime unbin union_extract union_tag union_value url_decode
  url_encode uuid_extract_* uuidv4 uuidv7 variant_* wavg weighted_avg yearweek
snowflake: >-
  all_user_names array_* arrays_* as_* base64_* conditional_change_event conditional_true_event
  current_* h3_* haversine hex_* hll_* invoker_role is_binary is_boolean is_char is_date
  is_date_value is_decimal is_double is_integer is_object is_real is_role_in_session is_time
  is_timestamp_* is_varchar is_variant map_* md5_* object_* parse_xml sha1_* sha2_* to_object
  to_timestamp_* to_xml try_to_* vector_*
bigquery: >-
  array_includes* array_is_distinct array_transform array_zip date_bucket datetime_bucket error
  generate_range_array ip_from_string ip_net_mask ip_to_string ip_trunc ipv4_from_int64
  ipv4_to_int64 json_* lax_* public_suffix range range_* s2_* safe_ip_from_string timestamp_bucket
redshift: >-
  approximate bpcharcmp can_json_parse checksum crc32 date_cmp* date_part_year decimal_precision
  decimal_scale dexp difference dlog1 dlog10 fnv_hash func_sha1 get_array_length hll* interval_cmp
  is_bigint is_boolean is_char is_decimal is_float is_integer is_object is_scalar is_smallint
  is_valid_json is_valid_json_array is_varchar isnull json_extract_array_element_text json_serialize
  json_size json_typeof murmur3_32_hash octetindex quote_ident quote_literal replicate subarray
  text_to_int_alt text_to_numeric_alt timeofday timestamp_cmp* timestamptz_cmp*
spark: >-
  aes_decrypt aes_encrypt any approx_percentile array_* arrays_* assert_true bin binary bitmap_*
  bround btrim conv count_min_sketch crc32 current_metastore decimal e expm1 forall format_number
  from_csv from_xml get h3_* histogram_numeric hll_* hypot inline_outer input_file_name
  is_account_group_member is_member isnotnull isnull json_tuple log1p luhn_check make_date
  make_dt_interval make_timestamp* make_ym_interval map_* mask mean monotonically_increasing_id
  parse_url_tuple percentile percentile_approx pmod positive printf raise_error regexp schema_of_*
  sentences session_window shiftrightunsigned smallint some spark_partition_id std timestamp_micros
  timestamp_millis timestamp_seconds tinyint to_csv to_timestamp_* to_varchar transform_keys
  transform_values try_aes_decrypt try_avg try_mod try_parse_json try_sum try_to_* try_variant_get
  url_decode url_encode variant_explode variant_get weekday window xpath* xxhash64
mysql: >-
  adddate addtime aes_decrypt aes_encrypt bin bin_to_uuid conv crc32 export_set field from_days
  get_format inet6_aton inet6_ntoa inet_aton inet_ntoa is_uuid json_* make_set makedate microsecond
  mid oct ord period_add period_diff quote sec_to_time strcmp subdate subtime time_format
  time_to_sec timediff to_seconds unix_timestamp uuid_to_bin weekday yearweek
oracle: >-
  asciistr bitand dump from_tz hextoraw instrb lengthb lnnvl new_time nls_initcap nls_lower
  nls_upper nlssort numtodsinterval numtoyminterval ora_hash rawtohex remainder stats_mode substrb
  sys_connect_by_path sys_context sys_extract_utc sys_guid to_clob to_dsinterval to_nchar
  to_timestamp_tz to_yminterval userenv vsize xmlagg
clickhouse: >-
  *array *if *merge *ornull *orzero *state accuratecast* add*s any* argm* array* assumenotnull
  base64* bit* countequal cut* datename decodeurl* divide domain* empty encodeurl* equals extract*
  format* fromunixtimestamp* generateuuid* greater* group* halfmd5 hasall hasany ifnotfinite indexof
  intdiv* ipv4* ipv6* isnotnull isnull json* laginframe leadinframe lengthutf8 less* lowerutf8 map*
  minus modulo multiply multisearch* murmurhash* negate neighbor notempty notequals now64 numbers
  parsedatetime* path pathfull plus position* protocol quantile* querystring range reinterpret*
  replace* roundbankers rounddown runningdifference simplejson* siphash* splitby* substringutf8
  subtract* to* topleveldomain trim* tuple* uniq* upperutf8 visitparam* windowfunnel xxhash*
  yesterday
