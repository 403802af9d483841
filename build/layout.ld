/* Most of a running gateway's memory is its own code, because Linux maps 64 KiB around each page
   that is used. So code that relaying over stdio seldom needs is kept together, away from the rest. */
SECTIONS {
  /* What the patterns below would catch, though it always runs. */
  .text.shared : {
    *(.text.*RawVec* .text.*drop_in_place*Box* .text.*drop_in_place*Guard*)
    *(.text.*do_library_init* .text.*OPENSSL_cpuid_setup* .text.*CRYPTO_STATIC_MUTEX*)
    *(.text.*[fF]ts[35]*Init .text.*[fF]ts3*[hH]ash* .text.fts3Str* .text.fts5Create* .text.fts5New*)
  }
  .text.seldom : {
    /* Our other commands and transports. */
    *(.text.*gateway*4mock* .text.*gateway..mock* .text.*gateway*7install* .text.*gateway..install*)
    *(.text.*3cli5adopt* .text.*3cli7inspect* .text.*3cli5spend* .text.*3cli7testing* .text.*3cli3web*)
    *(.text.*builtin*batch* .text.*builtin*search* .text.*scenario* .text.*remote* .text.*http*)
    /* The network. */
    *libaws_lc_sys*:*(.text .text.*)
    *(.text.*aws_lc* .text.*rustls* .text.*webpki* .text._ZN3der* .text.*data_encoding*)
    *(.text.*hyper* .text.*axum* .text.*reqwest* .text._ZN3url* .text.*idna* .text.*icu_*)
    *(.text.*postgres* .text.*rmcp* .text.*oauth2* .text.*prometheus* .text.*multi_thread*)
    /* Terminal output, file editing and backtraces. */
    *(.text.*similar* .text.*toml_edit* .text.*toml..de..des* .text.*jsonc_parser*)
    *(.text.*annotate_snippets* .text.*comfy_table* .text.*indicatif* .text.*4sort6stable*)
    *(.text.*help_template* .text.*clap_complete* .text.*clap_mangen*)
    *(.text.*addr2line* .text.*gimli* .text.*rustc_demangle*)
    /* Patterns and queries. */
    *(.text.*regex_automata* .text.*fancy_regex* .text.*aho_corasick* .text.*serde_json_path*)
    /* The rarer parts of JSON Schema. */
    *(.text.*jsonschema*evaluat* .text.*unfinished_matches* .text.*pattern_properties*)
    *(.text.*additional_properties* .text.*ValidationContext*)
    /* SQLite's extensions. */
    *(.text.*[fF]ts[35]* .text.rtree* .text.json[A-Z]*)
  }
} INSERT AFTER .text;
