name: napari-patcher
display_name: Patcher
visibility: public
categories: [Annotation, Segmentation]
contributions: {}
